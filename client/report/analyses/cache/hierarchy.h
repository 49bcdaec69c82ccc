/*
 * Runs accesses through a layout. Every level allocates on reads and writes, none forces another
 * to hold or drop a line, and write-backs are not modelled. A write removes the line from all
 * data caches that are not the writer's.
 */
#pragma once

#include "client/common/sparse.h"
#include "client/report/analyses/cache/outer.h"
#include "client/report/analyses/cache/plan.h"
#include "client/report/framework/addressing.h"

enum side {
	SIDE_CACHES,
	SIDE_TLBS,
	SIDES,
};

/* With NO_OBJECT, the miss counts for no object and no instruction. */
typedef uint32_t hierarchy_locator(void *context, uint32_t space, uint32_t instruction,
				   uint64_t address);

struct hierarchy {
	/* The caller's to set: the object of an access that missed, and a block's operands. */
	hierarchy_locator *locate;
	void *context;
	void (*describe)(const struct tracerd_block *block, struct block *out);
	struct addressing *addressing; /* or NULL. The TLBs have virtual addresses in any case */

	struct cache_counts counts;
	uint64_t instruction_count, prefetches;
	struct dense instructions; /* those in by_instruction, under the same index */

	const struct layout *layout;
	struct store **stores; /* by unit of a first level, once used */
	struct core *cores;
	struct store *nothing; /* stays empty, and stands in for a level that is missing */
	struct planner planner;
	struct dense plans; /* struct plan *, by path */
	uint64_t now, repeated_fetches;
	uint64_t first_space; /* is added to the number of each */
	struct {
		struct outer outer;
		uint64_t last_missed; /* the number of an access */
	} sides[SIDES];
	const struct core *present; /* as the outer levels were last told */
	uint32_t present_thread;
	GPtrArray *active; /* the cores that have run something, in that order */
	/* uint32_t for each line: which cores may hold it, by their positions in `active`. */
	struct sparse directory;
};

/* The layout must outlive it. `with_threads` lets others run the outer levels. */
struct hierarchy *hierarchy_new(const struct layout *layout, bool with_threads);
/* Takes the records of WANT_RUNS. `core` is a position in layout.cores. */
void hierarchy_consume(struct hierarchy *hierarchy, uint32_t core,
		       const struct tracerd_batch *batch);
/* Completes the counts. If it has threads, nothing is consumed after it. */
void hierarchy_finish(struct hierarchy *hierarchy);
/* From now on nothing that the caches hold is hit. */
void hierarchy_forget(struct hierarchy *hierarchy);
