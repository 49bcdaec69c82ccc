/* Whether a guess is right is just what the CPU cannot predict, so a row takes no branch. */
#include "proto/write/avx2.h"
#include "proto/write/slice.h"

#include <string.h>

#define IN_EACH_PLACE UINT64_C(0x0001000100010001)

/* In one object, so that one register reaches both. */
static struct {
	/* By the values that a run has left: which lanes of the row it fills. */
	struct lanes {
		__m256i wide;
		__m128i narrow;
		uint64_t bits, count_in_each_place;
	} lanes[BLOCK_MAX_VALUES + 1];
	/* By the lanes that missed: how to move them to the front, and their numbers once there. */
	struct packing {
		_Alignas(64) uint32_t halves[2 * ROW_VALUES];
		uint64_t places;
	} packings[1 << ROW_VALUES];
} tables;

static __attribute__((constructor)) void make_tables(void)
{
	for (size_t left = 0; left < G_N_ELEMENTS(tables.lanes); left++) {
		struct lanes *lanes = &tables.lanes[left];
		size_t count = MIN(left, ROW_VALUES);

		lanes->count_in_each_place = count * IN_EACH_PLACE;
		lanes->bits = (1 << count) - 1;
		memset(&lanes->wide, -1, count * sizeof(uint64_t));
		memset(&lanes->narrow, -1, count * sizeof(uint32_t));
	}
	for (size_t missed = 0; missed < G_N_ELEMENTS(tables.packings); missed++) {
		struct packing *packing = &tables.packings[missed];

		for (size_t lane = 0, count = 0; lane < ROW_VALUES; lane++) {
			if (!(missed >> lane & 1))
				continue;
			packing->halves[2 * count] = 2 * lane;
			packing->halves[2 * count + 1] = 2 * lane + 1;
			packing->places |= lane << 16 * count++;
		}
	}
}

/* Returns the lanes that missed, and learns as value_learn() does. */
static inline AVX2 size_t guess_row(struct value_row *row, __m256i values,
				    const struct lanes *lanes, __m256i *deltas)
{
	__m256i last = load(row->last);
	__m128i stride = _mm_load_si128((const __m128i *)row->stride);
	__m128i last_delta = _mm_load_si128((const __m128i *)row->last_delta);

	*deltas = _mm256_and_si256(_mm256_sub_epi64(values, last), lanes->wide);

	__m128i low = _mm_blendv_epi8(last_delta, low_halves(*deltas), lanes->narrow);
	__m128i repeats = _mm_and_si128(_mm_cmpeq_epi32(low, last_delta), lanes->narrow);
	__m256i hits = _mm256_cmpeq_epi64(*deltas, _mm256_cvtepi32_epi64(stride));

	_mm256_store_si256((__m256i *)row->last, _mm256_add_epi64(last, *deltas));
	_mm_store_si128((__m128i *)row->stride, _mm_blendv_epi8(stride, low, repeats));
	_mm_store_si128((__m128i *)row->last_delta, low);
	return lanes->bits & ~_mm256_movemask_pd(_mm256_castsi256_pd(hits));
}

/* The counts of the slice's misses, while they are in registers. */
struct tally {
	size_t misses;
	uint64_t values_in_each_place;
};

static inline AVX2 void guess_values(struct value_row *row, const uint64_t *values, ptrdiff_t left,
				     struct value_misses *misses, struct tally *tally)
{
	/* A run without values takes one turn too, which changes nothing and saves a branch. */
	do {
		const struct lanes *lanes = &tables.lanes[left];
		__m256i deltas;
		size_t missed = guess_row(row++, load(values), lanes, &deltas);
		const struct packing *packing = &tables.packings[missed];
		uint64_t places = packing->places + tally->values_in_each_place;

		/* The next slice is still in the cache of the target's core. */
		__builtin_prefetch(values + SLICE_WORDS);
		memcpy(&misses->places[tally->misses], &places, sizeof(places));
		_mm256_storeu_si256((__m256i *)&misses->deltas[tally->misses],
				    _mm256_permutevar8x32_epi32(deltas, load(packing->halves)));
		tally->misses += __builtin_popcountll(missed);
		tally->values_in_each_place += lanes->count_in_each_place;
		values += ROW_VALUES;
	} while ((left -= ROW_VALUES) > 0);
}

AVX2 void slice_parse_avx2(struct slice *slice, struct path_view view, const uint64_t *end)
{
	struct tally tally = {slice->misses.count, slice->misses.values * IN_EACH_PLACE};
	const uint64_t *run = slice->next;
	uint32_t *path = &slice->paths[slice->runs];
	uint64_t instructions = 0, word;

	for (; run < end && G_LIKELY(run_path(word = read_once(run)) < view.count);
	     run += 1 + run_values(word)) {
		uint64_t entry =
			atomic_load_explicit(&view.entries[run_path(word)], memory_order_acquire);

		if (G_UNLIKELY((entry & PATH_MATCH_MASK) != run_values(word))) {
			if (word != RUN_STAMP)
				break;
			slice_add_stamp(slice, run, path - slice->paths);
			continue;
		}
		*path++ = path_id(entry);
		instructions += path_length(entry);
		guess_values(&slice->rows[path_row(entry) & slice->row_mask], run + 1,
			     run_values(word), &slice->misses, &tally);
	}
	slice->next = run;
	slice->runs = path - slice->paths;
	slice->instructions += instructions;
	slice->misses.count = tally.misses;
	slice->misses.values = (uint16_t)tally.values_in_each_place;
}
