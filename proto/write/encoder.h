/* Predicts the runs of one chunk, and writes the misses to its sections. */
#pragma once

#include "proto/write/values.h"

struct encoder {
	unsigned table_bits;
	path_guess *path_guesses; /* the tables are made for the first slice */
	struct value_row *value_guesses;
	uint64_t history;
	uint32_t last_path;
	uint64_t path_hits; /* since the last miss */
	struct value_encoder values;
};

void encoder_start_slice(struct encoder *encoder, struct slice *slice, const uint64_t *words);
void encoder_add(struct encoder *encoder, const struct slice *slice, struct draft *draft);
void encoder_clear(struct encoder *encoder);
