/* Turns a chunk's misses back into runs, a group at a time. */
#pragma once

#include "proto/read/definitions.h"
#include "proto/read/values.h"

#define GROUP_RUNS 256

struct decoder {
	struct span path_misses, path_literals;
	unsigned table_bits;
	uint64_t runs_left;
	uint64_t instructions, lost; /* of the runs so far */

	path_guess *path_guesses;
	uint64_t history;
	uint32_t last_path;
	uint64_t path_hits; /* before the next miss */
	bool spelled;	    /* whether that one is among the literals */

	struct value_decoder value; /* without rows if values are not wanted */

	/* The runs from `next` to `ready` can be taken; their values start at `next_value`. */
	uint32_t *paths;
	uint64_t *values;
	size_t next, ready, next_value;
};

/* The bytes that decoder_start() needs. */
size_t decoder_memory(uint64_t runs, unsigned table_bits, bool with_values);
/* The spans, table_bits and runs_left must be set. */
void decoder_start(struct decoder *decoder, void *memory, bool with_values);
/* Makes more runs ready, once all are taken. False if the chunk is invalid. */
bool decoder_advance(struct decoder *decoder, const struct definitions *definitions);
/*
 * Decodes the paths of all runs that are left, on a copy. False if they are invalid, or do not
 * bring the instructions to this number.
 */
bool decoder_will_reach(const struct decoder *decoder, const struct definitions *definitions,
			uint64_t instructions, path_guess *scratch);
/* After the last run: whether nothing is left over. */
bool decoder_is_spent(const struct decoder *decoder);
