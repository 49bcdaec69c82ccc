/*
 * The guesses that writer and reader make alike. A chunk stores only where they were wrong. Tables
 * start at zero in each chunk, and their size is the writer's choice.
 */
#pragma once

#include "proto/block.h"

#define TABLE_MIN_BITS 6
#define TABLE_MAX_BITS 15

/* The two paths that last followed a history, the later one in the low half. */
typedef uint64_t path_guess;

/* A block's values have consecutive slots that start a new row, so a row fits in one vector. */
#define ROW_VALUES 4

struct value_row {
	uint64_t last[ROW_VALUES];
	int32_t stride[ROW_VALUES], last_delta[ROW_VALUES];
};

static inline unsigned rows_of(unsigned values)
{
	return (values + ROW_VALUES - 1) / ROW_VALUES;
}

/* Older paths are shifted out of the history. */
static inline uint64_t history_add(uint64_t history, uint32_t path)
{
	return (history << 16) + path;
}

static inline size_t history_index(uint64_t history, unsigned bits)
{
	return history * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

static inline uint32_t row_mask(unsigned bits)
{
	return (1 << bits) / ROW_VALUES - 1;
}

/* A block's rows run on past the mask, and do not wrap. */
static inline size_t value_table_size(unsigned bits)
{
	return (row_mask(bits) + rows_of(BLOCK_MAX_VALUES)) * sizeof(struct value_row);
}

/* A missed value's byte has the hits that came before it, above a code for its delta. */
#define MISS_CODE_BITS 4
#define MISS_LONG_GAP 15

/* Codes up to 8 are the size of a literal. Addresses often move together, hence the others. */
enum miss_code {
	MISS_AS_LAST = 9,
	MISS_AS_SECOND_LAST = 10,
	MISS_TWICE_LAST = 11,
};

/* A delta is its literal plus multiples of the latest two, which needs no branch on the code. */
static const struct miss_meaning {
	uint64_t literal_mask;
	uint8_t literal_size, lasts, second_lasts;
} miss_meanings[1 << MISS_CODE_BITS] = {
	[1] = {.literal_size = 1, .literal_mask = 0xff},
	[2] = {.literal_size = 2, .literal_mask = 0xffff},
	[3] = {.literal_size = 3, .literal_mask = 0xffffff},
	[4] = {.literal_size = 4, .literal_mask = 0xffffffff},
	[5] = {.literal_size = 5, .literal_mask = 0xffffffffff},
	[6] = {.literal_size = 6, .literal_mask = 0xffffffffffff},
	[7] = {.literal_size = 7, .literal_mask = 0xffffffffffffff},
	[8] = {.literal_size = 8, .literal_mask = 0xffffffffffffffff},
	[MISS_AS_LAST] = {.lasts = 1},
	[MISS_AS_SECOND_LAST] = {.second_lasts = 1},
	[MISS_TWICE_LAST] = {.lasts = 2},
};

/* The deltas of the latest misses, whatever their slots. */
struct recent_misses {
	uint64_t last, second_last;
};
