/* What malloc and new have handed out, by stack: in all, at the peak, and still. */
#pragma once

#include "client/common/containers.h"
#include "client/model/heap/blocks.h"

struct usage {
	uint64_t bytes, blocks;
};

/* The blocks from one stack. */
struct heap_site {
	uint64_t stack;
	uint32_t space; /* the first in which it was seen */
	struct usage total, live;
	struct usage left_over; /* by address spaces that have ended */
	struct usage at_peak;	/* see site_at_peak() */
	uint64_t peaks_seen;
};

/* Start with zeros. */
struct sites {
	struct table by_stack;
	struct usage live;
	uint64_t peak_bytes, peaks;
};

/* sites may be NULL. A block that is not new has grown, or is back after a failed realloc. */
void sites_count_in(struct sites *sites, uint32_t space, struct heap_block *block, bool is_new);

/* These two ignore a block that was not counted in. */
void sites_count_out(void *sites, struct heap_block *block);
void block_leave_over(const struct heap_block *block);

struct usage site_at_peak(const struct sites *sites, const struct heap_site *site);
