/* Predicts the runs of one chunk, and writes the misses to its sections. */
#pragma once

#include "proto/format/predict.h"
#include "proto/write/slice.h"

struct encoder {
	unsigned table_bits;
	path_guess *path_guesses; /* both tables are made for the first run */
	struct value_guess *value_guesses;
	uint64_t history;
	uint32_t last_path;
	uint64_t path_hits, value_hits; /* since the last miss */
};

void encoder_add(struct encoder *encoder, const struct slice *slice, struct draft *draft);
void encoder_clear(struct encoder *encoder);
