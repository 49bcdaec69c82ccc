/* Holds the chunks of records that were read but not delivered, and takes from the earliest. */
#pragma once

#include "proto/read/cursor.h"

struct waiting_chunk {
	struct waiting_chunk *next;
	struct chunk chunk;
	bool layout_only;
};

struct lane {
	struct waiting_chunk *first, *last;
	struct cursor *cursor; /* of a chunk before those */
};

struct turn {
	uint64_t time;
	uint32_t thread;
};

struct merge {
	struct input *input;
	const struct definitions *definitions;
	ARRAY(struct lane) lanes; /* by thread */
	ARRAY(struct turn) heap;  /* the lanes that are not empty */
	struct cursor *spent;	  /* the last batch may still point into it */
	uint64_t waiting_bytes;
};

/* Takes the chunk's payload. */
void merge_add(struct merge *merge, struct chunk *chunk, bool layout_only);
/* The lane whose turn it is. The heap must not be empty. */
static inline struct lane *merge_top(const struct merge *merge)
{
	return &merge->lanes.items[merge->heap.items[0].thread];
}

/* Gives that lane a cursor, which it must lack. */
void merge_open(struct merge *merge);
/* Fills the batch from that cursor, perhaps with nothing. Fails as cursor_fill() does. */
bool merge_fill(struct merge *merge, struct batch *batch);
