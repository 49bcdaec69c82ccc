/*
 * Pieces of one size. Many records are reached in no order, so they get huge pages, where
 * the C library would give each its own miss in the TLB.
 */
#pragma once

#include <glib.h>

/* Start with only the size set. It is at least that of a pointer. */
struct arena {
	size_t size;
	GSList *slabs;
	char *unused, *end;
	size_t total;
	void *given_back; /* a list, linked through the first words */
};

/* The piece is not zeroed. */
void *arena_take(struct arena *arena);
void arena_give_back(struct arena *arena, void *piece);
/* Frees all pieces. */
void arena_clear(struct arena *arena);
