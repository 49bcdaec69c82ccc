/* For a stage that looks into runs: what it has worked out for each run word. */
#pragma once

#include "proto/writer.h"

#define RECENT_SHAPES 1024

struct shapes {
	struct writer *writer;
	/* The result begins with a uint64_t, which gets the word. It is for g_free(). */
	void *(*make)(const struct block *block);
	GHashTable *all;
	uint64_t *recent[RECENT_SHAPES];
};

void shapes_init(struct shapes *shapes, struct writer *writer, void *(*make)(const struct block *));
void shapes_clear(struct shapes *shapes);

/*
 * Copies the next run from words that the target may be changing. Returns its length, or 0 if it is
 * not valid. *shape is NULL for a stamp.
 */
size_t shapes_read_run(struct shapes *shapes, const volatile uint64_t *words, size_t count,
		       uint64_t run[1 + BLOCK_MAX_VALUES], void **shape);
