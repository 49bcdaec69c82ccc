/* What the encoder's AVX2 loops share. */
#pragma once

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,popcnt")))

static inline AVX2 __m256i load(const void *from)
{
	return _mm256_loadu_si256(from);
}

static inline AVX2 __m128i low_halves(__m256i wide)
{
	return _mm256_castsi256_si128(
		_mm256_permutevar8x32_epi32(wide, _mm256_setr_epi32(0, 2, 4, 6, 0, 0, 0, 0)));
}
