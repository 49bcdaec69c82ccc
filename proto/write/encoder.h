/* Predicts the runs of one chunk, and writes the misses to its sections. */
#pragma once

#include "proto/write/slice.h"

struct encoder {
	unsigned table_bits;
	path_guess *path_guesses; /* the tables are made for the first slice */
	struct value_row *value_guesses;
	uint64_t history;
	uint32_t last_path;
	uint64_t path_hits, value_hits; /* since the last miss */
	struct recent_misses recent;
};

void encoder_start_slice(struct encoder *encoder, struct slice *slice, const uint64_t *words);
void encoder_add(struct encoder *encoder, const struct slice *slice, struct draft *draft);
void encoder_clear(struct encoder *encoder);

struct miss_output {
	uint8_t *token, *literal;
};

/*
 * Writes missed values four at a time, from miss `first`, which is at least 2. Returns the first
 * that it did not write. The plain code defines the result, and takes what this leaves.
 */
size_t values_write_avx2(const struct value_misses *misses, size_t first, struct miss_output *out);
