/* The first pass over an engine's words: a few are checked and sorted into flat arrays. */
#pragma once

#include "proto/format/predict.h"
#include "proto/write/dictionary.h"

/* Small enough that the words and all arrays made from them stay in the first-level cache. */
#define SLICE_WORDS 1024

/* A piece is up to a row of one run's values: where they are, how many the run has left, the row.
 */
#define PIECE_WORD_SHIFT 21
#define PIECE_LEFT_SHIFT 16

static inline size_t piece_word(uint32_t piece)
{
	return piece >> PIECE_WORD_SHIFT;
}

static inline size_t piece_left(uint32_t piece)
{
	return piece >> PIECE_LEFT_SHIFT & BLOCK_MAX_VALUES;
}

static inline size_t piece_row(uint32_t piece)
{
	return (uint16_t)piece;
}

struct slice_stamp {
	uint32_t runs_before;
	uint32_t cpu;
	uint64_t ticks;
};

struct progress {
	size_t words, runs, pieces, stamps;
	uint64_t instructions;
};

struct slice {
	const uint64_t *words;
	size_t readable_words;
	struct progress done;
	uint64_t lost;
	uint32_t paths[SLICE_WORDS];
	uint32_t pieces[SLICE_WORDS];
	struct slice_stamp stamps[SLICE_WORDS / STAMP_WORDS + 1];
};

/*
 * Takes the runs that start in the first `limit` of `count` words; limit is at most SLICE_WORDS.
 * Returns false if it stopped at one that is invalid, and the slice then holds those before it.
 */
bool slice_parse(struct slice *slice, struct dictionary *dictionary, const uint64_t *words,
		 size_t count, size_t limit, unsigned table_bits);
