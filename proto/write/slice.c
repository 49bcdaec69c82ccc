#include "proto/write/slice.h"

#include <string.h>

/* Wider vectors than SSE2 has would be built on the stack, at the cost of a stall. */
typedef uint32_t four_values __attribute__((vector_size(4 * sizeof(struct slice_value))));

/* The target may be changing the word, so the compiler must not read it again. */
static inline uint64_t read_once(const uint64_t *word)
{
	return *(const volatile uint64_t *)word;
}

/* Writes whole groups, so that the usual run needs no branch on its number of values. */
static inline void list_values(struct slice_value *out, uint32_t slot, uint32_t word, size_t count)
{
	const uint32_t next = 1 << 16 | 1;
	four_values four = (four_values){0, 1, 2, 3} * next + (word << 16 | slot);
	const struct slice_value *end = out + count;

	do {
		memcpy(out, &four, sizeof(four));
		four += 4 * next;
		memcpy(out + 4, &four, sizeof(four));
		four += 4 * next;
		out += 8;
	} while (G_UNLIKELY(out < end));
}

static void add_stamp(struct slice *slice, size_t runs_before, const uint64_t *values)
{
	const uint32_t cpu_mask = (1 << STAMP_CPU_BITS) - 1;
	uint32_t cpu = read_once(&values[1]);

	slice->stamps[slice->stamp_count++] = (struct slice_stamp){
		.runs_before = runs_before,
		.cpu = cpu == UINT32_MAX ? cpu : cpu & cpu_mask,
		.ticks = read_once(&values[0]),
	};
}

/* The entry of a run word that the view did not show as usual, or 0 if the word is invalid. */
static uint64_t look_closer(struct dictionary *dictionary, uint64_t word)
{
	struct path_view view = dictionary_paths(dictionary);
	uint64_t path = run_path(word);

	if (!path || path >= view.count || run_values(view.entries[path]) != run_values(word))
		return 0;
	if (!path_id(view.entries[path]))
		dictionary_use(dictionary, path);
	return dictionary_paths(dictionary).entries[path];
}

bool slice_parse(struct slice *slice, struct dictionary *dictionary, const uint64_t *words,
		 size_t count, size_t limit, unsigned table_bits)
{
	struct path_view view = dictionary_paths(dictionary);
	const uint32_t slot_mask = (1 << table_bits) - 1;
	size_t at = 0, runs = 0, values = 0;
	uint64_t instructions = 0;

	slice->stamp_count = slice->lost = 0;
	limit = MIN(limit, count);
	while (at < limit) {
		uint64_t word = read_once(&words[at]);
		size_t length = run_values(word), next = at + 1 + length;
		uint64_t entry = PATH_UNUSUAL;

		if (G_UNLIKELY(next > count))
			break;
		if (G_LIKELY(run_path(word) < view.count))
			entry = atomic_load_explicit(&view.entries[run_path(word)],
						     memory_order_acquire);
		if (G_UNLIKELY((entry & PATH_MATCH_MASK) != length)) {
			if (word == RUN_STAMP) {
				add_stamp(slice, runs, &words[at + 1]);
				at = next;
				continue;
			}
			entry = look_closer(dictionary, word);
			if (!entry)
				break;
			slice->lost += path_opaque_count(entry);
			view = dictionary_paths(dictionary);
		}
		slice->paths[runs++] = path_id(entry);
		instructions += path_length(entry);
		list_values(&slice->values[values], path_slot(entry) & slot_mask, at + 1, length);
		values += length;
		at = next;
	}
	slice->words = words;
	slice->word_count = at;
	slice->run_count = runs;
	slice->value_count = values;
	slice->instructions = instructions;
	return at >= limit;
}
