/*
 * Of the records that a flight recorder drops, the events that later ones need: threads, mappings,
 * the blocks that are live, and a bounded number of those that were freed.
 */
#pragma once

#include "client/model/program.h"
#include "proto/file.h"

struct past_events {
	GQueue all;	      /* struct past_event, in the order of time */
	GHashTable *blocks;   /* their ALLOCATE's link, by space and address */
	GHashTable *brackets; /* the link of a thread's open ALLOCATOR_ENTER */
	GQueue passing;	      /* links that may go, oldest first */
	/* From this time on, the other half of a block's life may lie in a chunk that was kept. */
	_Atomic uint64_t kept_from;
};

void past_events_init(struct past_events *past);
void past_events_clear(struct past_events *past);
void past_events_take(struct past_events *past, const struct tracerd_batch *batch);
bool past_events_write(const struct past_events *past, struct trace_file *file, GError **error);
