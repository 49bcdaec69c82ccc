#include "proto/write/avx2.h"
#include "proto/write/values.h"

#include <string.h>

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
