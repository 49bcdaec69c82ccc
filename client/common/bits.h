/* Ranges of bits in an array of bytes, which must have a word to spare at its end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* So many lie within a word that begins at any byte. */
#define BITS_AT_ONCE 56

static inline uint64_t low_bits(size_t count)
{
	return count < 64 ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

/* count is at most BITS_AT_ONCE. */
static inline uint64_t bits_get(const uint8_t *bits, size_t first, size_t count)
{
	uint64_t word;

	memcpy(&word, bits + first / 8, sizeof(word));
	return word >> first % 8 & ((UINT64_C(1) << count) - 1);
}

static inline void bits_put(uint8_t *bits, size_t first, size_t count, uint64_t value)
{
	uint64_t word, mask = ((UINT64_C(1) << count) - 1) << first % 8;

	memcpy(&word, bits + first / 8, sizeof(word));
	word = (word & ~mask) | (value << first % 8 & mask);
	memcpy(bits + first / 8, &word, sizeof(word));
}

static inline void bits_fill(uint8_t *bits, size_t first, size_t end, bool value)
{
	while (first < end) {
		size_t count = end - first < 64 - first % 8 ? end - first : 64 - first % 8;
		uint64_t word, mask = low_bits(count) << first % 8;

		memcpy(&word, bits + first / 8, sizeof(word));
		word = value ? word | mask : word & ~mask;
		memcpy(bits + first / 8, &word, sizeof(word));
		first += count;
	}
}
