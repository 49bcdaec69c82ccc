/*
 * The encoder's loops for AVX2. Whether a guess is right is just what the CPU cannot predict, so
 * they take no branch on it.
 */
#include "proto/write/encoder.h"

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,popcnt")))
#define IN_EACH_PLACE UINT64_C(0x0001000100010001)

static inline AVX2 __m256i load(const void *from)
{
	return _mm256_loadu_si256(from);
}

static inline AVX2 __m128i low_halves(__m256i wide)
{
	return _mm256_castsi256_si128(
		_mm256_permutevar8x32_epi32(wide, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0)));
}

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

/* The bytes that each number needs. */
static inline AVX2 __m256i sizes_of(__m256i numbers)
{
	numbers = _mm256_or_si256(numbers, _mm256_srli_epi64(numbers, 8));
	numbers = _mm256_or_si256(numbers, _mm256_srli_epi64(numbers, 16));
	numbers = _mm256_or_si256(numbers, _mm256_srli_epi64(numbers, 32));
	return _mm256_sad_epu8(_mm256_min_epu8(numbers, _mm256_set1_epi8(1)),
			       _mm256_setzero_si256());
}

static inline AVX2 __m256i code_if_equal(__m256i codes, __m256i a, __m256i b, unsigned code)
{
	return _mm256_blendv_epi8(codes, _mm256_set1_epi64x(code), _mm256_cmpeq_epi64(a, b));
}

/* The four codes, in the low bytes of 32-bit lanes. */
static inline AVX2 __m128i codes_of(const uint64_t *deltas, uint64_t *literals)
{
	__m256i delta = load(deltas), last = load(deltas - 1), zero = _mm256_setzero_si256();
	__m256i numbers =
		_mm256_xor_si256(_mm256_add_epi64(delta, delta), _mm256_cmpgt_epi64(zero, delta));
	__m256i codes = sizes_of(numbers);

	_mm256_storeu_si256((__m256i *)literals, numbers);
	codes = code_if_equal(codes, delta, _mm256_add_epi64(last, last), MISS_TWICE_LAST);
	codes = code_if_equal(codes, delta, load(deltas - 2), MISS_AS_SECOND_LAST);
	codes = code_if_equal(codes, delta, last, MISS_AS_LAST);
	return low_halves(_mm256_andnot_si256(_mm256_cmpeq_epi64(delta, zero), codes));
}

static inline AVX2 __m128i load_places(const uint16_t *places)
{
	return _mm_cvtepu16_epi32(_mm_loadl_epi64((const __m128i *)places));
}

static inline AVX2 uint32_t low_bytes(__m128i lanes)
{
	return _mm_cvtsi128_si32(_mm_shuffle_epi8(lanes, _mm_set1_epi32(0x0c080400)));
}

AVX2 size_t values_write_avx2(const struct value_misses *misses, size_t first,
			      struct miss_output *out)
{
	const __m128i literal_sizes = _mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 0, 0, 0, 0);
	const size_t count = misses->count;
	uint8_t *token = out->token, *literal = out->literal;
	size_t at = first;

	for (; at + 4 <= count; at += 4) {
		__m128i gaps = _mm_sub_epi32(
			_mm_sub_epi32(load_places(&misses->places[at]), _mm_set1_epi32(1)),
			load_places(&misses->places[at - 1]));

		if (_mm_movemask_epi8(_mm_cmpgt_epi32(gaps, _mm_set1_epi32(MISS_LONG_GAP - 1))))
			break;

		uint64_t literals[4];
		__m128i codes = codes_of(&misses->deltas[at], literals);
		uint32_t tokens =
			low_bytes(_mm_or_si128(_mm_slli_epi32(gaps, MISS_CODE_BITS), codes));
		uint32_t sizes = low_bytes(_mm_shuffle_epi8(literal_sizes, codes));

		token = mempcpy(token, &tokens, sizeof(tokens));
#pragma GCC unroll 4
		for (size_t i = 0; i < 4; i++, sizes >>= 8) {
			memcpy(literal, &literals[i], sizeof(literals[i]));
			literal += (uint8_t)sizes;
		}
	}
	*out = (struct miss_output){token, literal};
	return at;
}
