/* The first pass over an engine's words: a few are checked and sorted into flat arrays. */
#pragma once

#include "proto/write/dictionary.h"

/* Small enough that the words and all arrays made from them stay in the first-level cache. */
#define SLICE_WORDS 1024

struct slice_value {
	uint16_t slot;
	uint16_t word; /* where it is in `words` */
};

struct slice_stamp {
	uint32_t runs_before;
	uint32_t cpu;
	uint64_t ticks;
};

struct slice {
	const uint64_t *words;
	size_t word_count, run_count, value_count, stamp_count;
	uint64_t instructions, lost;
	uint32_t paths[SLICE_WORDS];
	struct slice_value values[SLICE_WORDS + BLOCK_MAX_VALUES + 1];
	struct slice_stamp stamps[SLICE_WORDS / 3 + 1];
};

/*
 * Takes the runs that start in the first `limit` of `count` words; limit is at most SLICE_WORDS.
 * Returns false if it stopped at one that is invalid, and the slice then holds those before it.
 */
bool slice_parse(struct slice *slice, struct dictionary *dictionary, const uint64_t *words,
		 size_t count, size_t limit, unsigned table_bits);
