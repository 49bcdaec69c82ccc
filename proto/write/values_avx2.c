#include "proto/write/values.h"

#include <immintrin.h>
#include <string.h>

#define AVX2 __attribute__((target("avx2,popcnt")))
#define IN_EACH_PLACE UINT64_C(0x0001000100010001)

/* By the values that a run has left: which lanes of the row it fills. */
static struct lanes {
	__m256i wide;
	__m128i narrow;
	uint32_t bits, count;
} lanes_by_left[BLOCK_MAX_VALUES + 1];

/* By the lanes that missed: how to move them to the front, and their numbers once there. */
static struct packing {
	uint32_t halves[2 * ROW_VALUES];
	uint16_t places[ROW_VALUES];
} __attribute__((aligned(64))) packings[1 << ROW_VALUES];

static __attribute__((constructor)) void make_tables(void)
{
	for (size_t left = 0; left < G_N_ELEMENTS(lanes_by_left); left++) {
		struct lanes *lanes = &lanes_by_left[left];

		lanes->count = MIN(left, ROW_VALUES);
		lanes->bits = (1 << lanes->count) - 1;
		memset(&lanes->wide, -1, lanes->count * sizeof(uint64_t));
		memset(&lanes->narrow, -1, lanes->count * sizeof(uint32_t));
	}
	for (size_t missed = 0; missed < G_N_ELEMENTS(packings); missed++) {
		for (size_t lane = 0, count = 0; lane < ROW_VALUES; lane++) {
			if (!(missed >> lane & 1))
				continue;
			packings[missed].halves[2 * count] = 2 * lane;
			packings[missed].halves[2 * count + 1] = 2 * lane + 1;
			packings[missed].places[count++] = lane;
		}
	}
}

static inline AVX2 __m256i load(const void *from)
{
	return _mm256_loadu_si256(from);
}

static inline AVX2 __m128i low_halves(__m256i wide)
{
	return _mm256_castsi256_si128(
		_mm256_permutevar8x32_epi32(wide, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0)));
}

static inline AVX2 unsigned lane_bits(__m256i mask)
{
	return _mm256_movemask_pd(_mm256_castsi256_pd(mask));
}

/* Returns the lanes that hit, and learns as value_learn() does. */
static inline AVX2 unsigned guess_row(struct value_row *row, __m256i values,
				      const struct lanes *lanes, __m256i *deltas)
{
	__m256i last = load(row->last);
	__m128i stride = _mm_load_si128((const __m128i *)row->stride);
	__m128i last_delta = _mm_load_si128((const __m128i *)row->last_delta);

	*deltas = _mm256_sub_epi64(values, last);

	__m128i low = _mm_blendv_epi8(last_delta, low_halves(*deltas), lanes->narrow);
	__m128i repeats = _mm_and_si128(_mm_cmpeq_epi32(low, last_delta), lanes->narrow);

	_mm256_store_si256((__m256i *)row->last, _mm256_blendv_epi8(last, values, lanes->wide));
	_mm_store_si128((__m128i *)row->stride, _mm_blendv_epi8(stride, low, repeats));
	_mm_store_si128((__m128i *)row->last_delta, low);
	return lane_bits(_mm256_cmpeq_epi64(*deltas, _mm256_cvtepi32_epi64(stride)));
}

AVX2 size_t values_guess_avx2(struct value_row *rows, const struct slice *slice,
			      struct value_misses *misses)
{
	const uint64_t *words = slice->words;
	size_t pieces = slice->done.pieces, count = 0;
	uint64_t place = 0;

	/* A whole row of words is loaded, whatever the piece has. */
	while (pieces && piece_word(slice->pieces[pieces - 1]) + ROW_VALUES > slice->readable_words)
		pieces--;
	for (size_t i = 0; i < pieces; i++) {
		uint32_t piece = slice->pieces[i];
		const struct lanes *lanes = &lanes_by_left[piece_left(piece)];
		__m256i deltas;

		/* The next slice is still in the cache of the target's core. */
		__builtin_prefetch(&words[piece_word(piece) + SLICE_WORDS]);

		unsigned missed =
			lanes->bits & ~guess_row(&rows[piece_row(piece)],
						 load(&words[piece_word(piece)]), lanes, &deltas);
		uint64_t places;

		memcpy(&places, packings[missed].places, sizeof(places));
		places += place;
		place += lanes->count * IN_EACH_PLACE;
		memcpy(&misses->places[count], &places, sizeof(places));
		_mm256_storeu_si256(
			(__m256i *)&misses->deltas[count],
			_mm256_permutevar8x32_epi32(deltas, load(packings[missed].halves)));
		count += __builtin_popcount(missed);
	}
	misses->values = (uint16_t)place;
	misses->count = count;
	return pieces;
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
