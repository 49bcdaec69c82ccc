/* What malloc and new have handed out, by stack: in all, at the peak, and still. */
#pragma once

#include "client/model/heap/blocks.h"

struct usage {
	uint64_t bytes, blocks;
};

/* The blocks from one stack. */
struct site {
	uint64_t stack;
	struct heap *heap; /* the first in which it was seen */
	struct usage total, live;
	struct usage left_over; /* by address spaces that have ended */
	struct usage at_peak;	/* see site_at_peak() */
	uint64_t peaks_seen;
};

struct sites {
	GHashTable *by_stack;
	struct usage live;
	uint64_t peak_bytes, peaks;
};

struct sites *sites_new(void);
/* These two take NULL, and then do nothing. */
void sites_free(struct sites *sites);
/* A block that is not new has grown, or is back after a failed realloc. */
void sites_count_in(struct sites *sites, struct heap *heap, struct heap_block *block, bool is_new);

/* These two ignore a block that was not counted in. */
void sites_count_out(struct sites *sites, struct heap_block *block);
void block_leave_over(const struct heap_block *block);

struct usage site_at_peak(const struct sites *sites, const struct site *site);
