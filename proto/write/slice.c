#include "proto/write/slice.h"

/* The run word, and as many whole rows as any run has. */
#define MOST_WORDS_READ (1 + rows_of(BLOCK_MAX_VALUES) * ROW_VALUES)

bool slice_avoids_avx2;

void slice_start(struct slice *slice, const uint64_t *words, struct writer_row *rows,
		 unsigned table_bits)
{
	slice->next = words;
	slice->rows = rows;
	slice->row_mask = row_mask(table_bits);
	slice->runs = slice->stamp_count = slice->lost = 0;
	slice->misses.values = slice->misses.count = 0;
}

/* A stride must show twice, so that one jump in a series costs one miss and not two. */
static void value_learn(struct writer_row *row, size_t lane, uint64_t delta)
{
	int32_t low = (int32_t)delta;

	if (low == row->steps[lane].last_delta)
		row->steps[lane].stride = low;
	row->steps[lane].last_delta = low;
	row->last[lane] += delta;
}

static void guess_values(struct writer_row *rows, const uint64_t *values, size_t count,
			 struct value_misses *misses)
{
	for (size_t i = 0; i < count; i++) {
		struct writer_row *row = &rows[i / ROW_VALUES];
		size_t lane = i % ROW_VALUES;
		uint64_t delta = read_once(&values[i]) - row->last[lane];

		misses->deltas[FIRST_MISS + misses->count] = delta;
		misses->places[FIRST_MISS + misses->count] = misses->values++;
		misses->count += delta != (uint64_t)(int64_t)row->steps[lane].stride;
		value_learn(row, lane, delta);
	}
}

static bool add_any_run(struct slice *slice, struct dictionary *dictionary, const uint64_t *end)
{
	const uint64_t *run = slice->next;
	uint64_t word = read_once(run), path = run_path(word);
	struct path_view view = dictionary_paths(dictionary);

	if (run_values(word) >= end - run || !path_view_has(view, word))
		return false;
	slice->next += 1 + run_values(word);
	if (word == RUN_STAMP) {
		slice_add_stamp(slice, run, slice->runs);
		return true;
	}
	if (!path_id(view.entries[path]))
		dictionary_use(dictionary, path);

	uint64_t entry = dictionary_paths(dictionary).entries[path];

	slice->lost += path_opaque_count(entry);
	slice->paths[slice->runs++] = entry;
	guess_values(&slice->rows[path_row(entry) & slice->row_mask], run + 1, run_values(word),
		     &slice->misses);
	return true;
}

bool slice_parse(struct slice *slice, struct dictionary *dictionary, size_t count, size_t limit)
{
	const uint64_t *words = slice->next, *end = words + MIN(limit, count);
	const uint64_t *safe_end = words + MIN(limit, count - MIN(count, MOST_WORDS_READ - 1));
	bool with_avx2 = slice_uses_avx2();

	while (slice->next < end) {
		if (with_avx2 && slice->next < safe_end)
			slice_parse_avx2(slice, dictionary_paths(dictionary), safe_end);
		if (slice->next < end && !add_any_run(slice, dictionary, words + count))
			return false;
	}
	return true;
}

uint64_t slice_instructions(const struct slice *slice)
{
	typedef uint64_t pair __attribute__((vector_size(16), aligned(8), may_alias));
	const pair *pairs = (const pair *)slice->paths;
	pair sums = {slice->runs % 2 ? path_length(slice->paths[slice->runs - 1]) : 0};

#pragma GCC unroll 4
	for (size_t i = 0; i < slice->runs / 2; i++)
		sums += pairs[i] >> PATH_LENGTH_SHIFT;
	return sums[0] + sums[1];
}
