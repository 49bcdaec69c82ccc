/* What the encoder's loops for AVX2 share. Every CPU that has it has these others too. */
#pragma once

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))

static inline AVX2 __m256i load(const void *from)
{
	return _mm256_loadu_si256(from);
}

static inline AVX2 void store(void *to, __m256i vector)
{
	_mm256_storeu_si256(to, vector);
}
