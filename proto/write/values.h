/*
 * Encodes values in two steps: guess all and list the misses, then write those out. Whether a guess
 * is right is just what the CPU cannot predict, so the AVX2 form of each step takes four at a time
 * without a branch. The plain form defines the result, and takes what that one leaves.
 */
#pragma once

#include "proto/write/slice.h"

struct value_encoder {
	struct value_row *rows;
	struct recent_misses recent;
	uint64_t hits; /* since the last miss */
};

#define MAX_VALUE_MISSES (SLICE_WORDS + BLOCK_MAX_VALUES + ROW_VALUES)

struct value_misses {
	size_t values, count;
	uint64_t deltas[MAX_VALUE_MISSES];
	uint16_t places[MAX_VALUE_MISSES]; /* among the slice's values */
};

struct miss_output {
	uint8_t *token, *literal;
};

/* Tests set this to compare the two forms. */
extern bool values_avoid_avx2;

void values_encode(struct value_encoder *encoder, const struct slice *slice, struct draft *draft);

/* Takes the first pieces, and returns how many. */
size_t values_guess_avx2(struct value_row *rows, const struct slice *slice,
			 struct value_misses *misses);
/* Writes from miss `first`, which is at least 2, and returns the first that it did not write. */
size_t values_write_avx2(const struct value_misses *misses, size_t first, struct miss_output *out);
