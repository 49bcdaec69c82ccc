/*
 * Where each page lies. A trace learns that only some time after a page's first touch, and a pipe
 * cannot be read twice, so accesses to a page wait, merged, until its placement arrives or it is
 * gone. In a replay, and on a machine with one node, nothing waits.
 */
#pragma once

#include "client/common/sparse.h"
#include "client/report/analyses/numa/counts.h"

#define SMALL_PAGE_SHIFT 12

/* How a page would be placed if this access were its first. */
struct placing {
	bool write;
	bool pinned; /* on purpose: by a pinned thread, or under a policy */
	bool interleaved;
};

struct node_pages {
	uint64_t now, peak;
};

struct pages {
	struct numa_counts *counts;
	bool replay;
	unsigned shift;
	GArray *memory_nodes; /* uint32_t */

	/* In pages of 4 KiB. */
	struct node_pages *by_node;
	uint64_t huge;

	struct sparse table;
	GHashTable *waiting;
	uint64_t first_touches;
};

/* Pages are 2^shift bytes long; only a replay may have larger ones than 4 KiB. */
void pages_init(struct pages *pages, struct numa_counts *counts, bool replay, unsigned shift);

/* Whether the next write here would place the page. Spares working out a policy for each access. */
bool pages_is_fresh(const struct pages *pages, uint32_t space, uint64_t address);
/* With no accesses, it is a touch by the kernel on the thread's behalf. Adds to the flags. */
void pages_touch(struct pages *pages, uint32_t space, uint64_t address, struct reference *reference,
		 struct placing placing, uint64_t accesses);
/*
 * The pages were seen on this node. page_size may be 0. Old ones may predate the trace. Returns how
 * many were on another node before.
 */
uint64_t pages_place(struct pages *pages, uint32_t space, uint64_t start, uint64_t length,
		     uint32_t node, uint64_t page_size, bool old);
void pages_pin(struct pages *pages, uint32_t space, uint64_t start, uint64_t length);
/* The pages are gone. What waited for them counts as unknown. */
void pages_drop(struct pages *pages, uint32_t space, uint64_t start, uint64_t length);
/* The pages keep their nodes at a new address. */
void pages_move(struct pages *pages, uint32_t space, uint64_t start, uint64_t length, uint64_t to);
/* Counts all that still waits as unknown. */
void pages_finish(struct pages *pages);
