#include "proto/write/slice.h"

#include <string.h>

typedef uint32_t four_pieces __attribute__((vector_size(4 * sizeof(uint32_t))));

/* The target may be changing the word, so it is used as it was checked. */
static inline uint64_t read_once(const uint64_t *word)
{
	return *(const volatile uint64_t *)word;
}

/* Writes more than it needs to, so that the usual run takes no branch on its number of values. */
static inline void list_pieces(uint32_t *out, uint32_t row, uint32_t word, uint32_t values)
{
	const uint32_t next =
		(ROW_VALUES << PIECE_WORD_SHIFT) - (ROW_VALUES << PIECE_LEFT_SHIFT) + 1;
	four_pieces four = (four_pieces){0, 1, 2, 3} * next +
			   (word << PIECE_WORD_SHIFT | values << PIECE_LEFT_SHIFT | row);

	memcpy(out, &four, sizeof(four));
	if (G_UNLIKELY(values > 4 * ROW_VALUES)) {
		four += 4 * next;
		memcpy(out + 4, &four, sizeof(four));
	}
}

static inline void add_stamp(struct slice *slice, struct progress *done)
{
	const uint32_t cpu_mask = (1 << STAMP_CPU_BITS) - 1;
	uint64_t ticks = read_once(&slice->words[done->words + 1]);
	uint32_t cpu = read_once(&slice->words[done->words + 2]);

	slice->stamps[done->stamps] = (struct slice_stamp){
		.runs_before = done->runs,
		.cpu = cpu == UINT32_MAX ? cpu : cpu & cpu_mask,
		.ticks = ticks,
	};
	done->stamps += ticks != 0;
	done->words += STAMP_WORDS;
}

static inline void add_run(struct slice *slice, struct progress *done, uint64_t entry,
			   size_t values, uint32_t mask)
{
	slice->paths[done->runs++] = path_id(entry);
	done->instructions += path_length(entry);
	list_pieces(&slice->pieces[done->pieces], path_row(entry) & mask, done->words + 1, values);
	done->pieces += rows_of(values);
	done->words += 1 + values;
}

/* The hot loop, kept apart and free of calls so that it stays in registers. */
static __attribute__((noinline)) void add_usual_runs(struct slice *slice, struct path_view view,
						     size_t limit, uint32_t mask)
{
	const uint64_t *words = slice->words;
	struct progress done = slice->done;

	while (done.words < limit) {
		uint64_t word = read_once(&words[done.words]);

		if (G_UNLIKELY(run_path(word) >= view.count))
			break;

		uint64_t entry =
			atomic_load_explicit(&view.entries[run_path(word)], memory_order_acquire);

		if (G_LIKELY((entry & PATH_MATCH_MASK) == run_values(word)))
			add_run(slice, &done, entry, run_values(word), mask);
		else if (word == RUN_STAMP)
			add_stamp(slice, &done);
		else
			break;
	}
	slice->done = done;
}

static bool add_any_run(struct slice *slice, struct dictionary *dictionary, size_t count,
			uint32_t mask)
{
	uint64_t word = read_once(&slice->words[slice->done.words]), path = run_path(word);
	struct path_view view = dictionary_paths(dictionary);

	if (slice->done.words + run_values(word) >= count || path >= view.count ||
	    run_values(view.entries[path]) != run_values(word))
		return false;
	if (word == RUN_STAMP) {
		add_stamp(slice, &slice->done);
		return true;
	}
	if (!path_id(view.entries[path]))
		dictionary_use(dictionary, path);

	uint64_t entry = dictionary_paths(dictionary).entries[path];

	slice->lost += path_opaque_count(entry);
	add_run(slice, &slice->done, entry, run_values(word), mask);
	return true;
}

bool slice_parse(struct slice *slice, struct dictionary *dictionary, const uint64_t *words,
		 size_t count, size_t limit, unsigned table_bits)
{
	/* A run that starts before here cannot overrun the words. */
	size_t safe_limit = MIN(limit, count - MIN(count, BLOCK_MAX_VALUES));

	slice->words = words;
	slice->readable_words = count;
	slice->done = (struct progress){0};
	slice->lost = 0;
	limit = MIN(limit, count);
	for (;;) {
		add_usual_runs(slice, dictionary_paths(dictionary), safe_limit,
			       row_mask(table_bits));
		if (slice->done.words >= limit)
			return true;
		if (!add_any_run(slice, dictionary, count, row_mask(table_bits)))
			return false;
	}
}
