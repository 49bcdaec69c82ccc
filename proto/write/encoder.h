/* Predicts the runs of one chunk, and writes the misses to its sections. */
#pragma once

#include "proto/write/slice.h"

struct encoder {
	unsigned table_bits;
	path_guess *path_guesses; /* the tables are made for the first slice */
	struct writer_row *value_guesses;
	uint64_t history;
	uint32_t last_path;
	uint64_t path_hits, value_hits; /* since the last miss */
	struct recent_misses recent;
};

void encoder_start_slice(struct encoder *encoder, struct slice *slice, const uint64_t *words);
void encoder_add(struct encoder *encoder, struct slice *slice, struct draft *draft);
/* As stream_repeat(), for the path with this entry in the dictionary. */
bool encoder_repeat(struct encoder *encoder, uint64_t entry, const uint64_t *values,
		    const uint64_t *strides, uint64_t times);
void encoder_clear(struct encoder *encoder);

struct miss_output {
	uint8_t *token, *literal;
};

/* The hits before a miss, with those that came before the slice. */
static inline uint64_t miss_gap(const struct value_misses *misses, size_t at, uint64_t earlier_hits)
{
	const uint16_t *place = &misses->places[FIRST_MISS + at];

	return at ? *place - place[-1] - UINT64_C(1) : *place + earlier_hits;
}

/* The plain code defines the result. It may write MISS_GROUP bytes past the end of each output. */
void values_write_avx2(const struct value_misses *misses, uint64_t earlier_hits,
		       struct miss_output *out);
