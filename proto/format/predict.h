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

struct value_guess {
	uint64_t last, stride;
};

/* Older paths are shifted out of the history. */
static inline uint64_t history_add(uint64_t history, uint32_t path)
{
	return (history << 12) + path;
}

static inline size_t history_index(uint64_t history, unsigned bits)
{
	return history * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

/* A block's values have consecutive slots, which run on past the table's end and do not wrap. */
static inline size_t value_table_length(unsigned bits)
{
	return ((size_t)1 << bits) + BLOCK_MAX_VALUES;
}

/* A missed value's byte: how many hits came before it, above the residual's size less one. */
#define MISS_SIZE_BITS 3
#define MISS_LONG_GAP 31
