/*
 * Writes out the values that were not guessed. The AVX2 form takes four at a time without a branch.
 * The plain form defines the result, and takes what that one leaves.
 */
#pragma once

#include "proto/write/slice.h"

struct value_encoder {
	struct recent_misses recent;
	uint64_t hits; /* since the last miss */
};

struct miss_output {
	uint8_t *token, *literal;
};

void values_encode(struct value_encoder *encoder, const struct value_misses *misses,
		   struct draft *draft);

/* Writes from miss `first`, which is at least 2, and returns the first that it did not write. */
size_t values_write_avx2(const struct value_misses *misses, size_t first, struct miss_output *out);
