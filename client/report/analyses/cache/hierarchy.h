/*
 * Runs accesses through a layout. Every level allocates on reads and writes, none forces another
 * to hold or drop a line, and write-backs are not modelled. A write removes the line from all
 * data caches that are not the writer's.
 */
#pragma once

#include "client/common/sparse.h"
#include "client/report/analyses/cache/layout.h"
#include "client/report/analyses/cache/plan.h"

struct misses {
	uint64_t accesses; /* to data */
	uint64_t at[LEVEL_COUNT];
};

/* As in cachegrind, an access that straddles two lines and misses both is one miss. */
struct level_counts {
	uint64_t accesses, misses, invalidations;
	uint64_t fills; /* lines that missed */
};

/* A line or page on its way to the next level. */
struct miss {
	uint64_t tag;
	uint64_t access; /* a number that the lines of one access share */
	uint32_t instruction, object;
};

struct miss_queue {
	size_t count;
	struct miss misses[256];
};

typedef uint32_t hierarchy_locator(void *context, uint32_t space, uint32_t instruction,
				   uint64_t address);

struct hierarchy {
	/* The caller's to set: the object of an access that missed, and a block's operands. */
	hierarchy_locator *locate;
	void *context;
	void (*describe)(const struct tracerd_block *block, struct block *out);

	struct level_counts levels[LEVEL_COUNT];
	uint64_t instruction_count, prefetches;
	/* struct misses. Objects have no accesses, since only misses are looked up. */
	struct dense by_instruction, by_object, by_thread;
	struct dense instructions; /* those in by_instruction, under the same index */

	const struct layout *layout;
	struct store **stores; /* by unit, once used */
	struct core *cores;
	struct store *nothing; /* stays empty, and stands in for a level that is missing */
	struct planner planner;
	struct dense plans; /* struct plan *, by path */
	uint64_t now, repeated_fetches;
	struct miss_queue lines, pages;				      /* empty between batches */
	uint64_t last_reached[LEVEL_COUNT], last_missed[LEVEL_COUNT]; /* numbers of accesses */
	GPtrArray *active; /* the cores that have run something, in that order */
	/* uint32_t for each line: the position in `active` of the only core that may hold it. */
	struct sparse directory;
};

/* The layout must outlive it. */
struct hierarchy *hierarchy_new(const struct layout *layout);
/* Takes the records of WANT_RUNS. `core` is a position in layout.cores. */
void hierarchy_consume(struct hierarchy *hierarchy, uint32_t core,
		       const struct tracerd_batch *batch);
/* Completes the counts. Nothing is consumed after it. */
void hierarchy_finish(struct hierarchy *hierarchy);
