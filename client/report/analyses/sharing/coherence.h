/*
 * The state of every cache line, in 12 bytes each: whom it last served, for numalize's rule, and
 * who holds it. A transfer is a read of a line that another thread has modified, or a write to one
 * that another thread holds. Caches are taken to be endless, and one for each thread.
 *
 * Every transfer is counted. Lines are also followed byte by byte from their first transfer on;
 * when those outgrow a budget, only the busier ones stay followed.
 */
#pragma once

#include "client/common/sparse.h"
#include "client/report/analyses/sharing/contention.h"
#include "client/report/analyses/sharing/homes.h"

/* Threads are numbered below this. */
#define COHERENCE_THREAD_LIMIT ((1U << 24) - 1)

struct transfers {
	uint64_t all, true_sharing, false_sharing;
};

typedef struct object_ref coherence_locator(void *context, const struct tracerd_batch *batch,
					    const struct tracerd_record *access, uint64_t address);

struct coherence {
	/* The caller's to set. */
	size_t budget; /* bytes for followed lines */
	coherence_locator *locate;
	void *context;
	struct homes *homes; /* optional */
	double scale;	     /* from the counts of single lines to the whole run's; 0 for none */

	/* uint64_t under (accessing thread, remembered thread). The caller may empty it. */
	struct sparse matrix;
	uint64_t accesses, count, shared_count;
	struct transfers transfers;
	struct dense by_object, by_instruction; /* struct transfers */
	struct dense instructions;		/* those in by_instruction, under the same index */
	GPtrArray *followed;			/* struct contention */
	uint32_t threshold;			/* transfers after which a line is followed */

	struct sparse table;
	unsigned shift;
	size_t footprint;
	bool many_threads;
};

/* Lines are 2^shift bytes long. */
void coherence_init(struct coherence *lines, unsigned shift);
void coherence_consume(struct coherence *lines, const struct tracerd_batch *batch);
/* Settles the open verdicts and ranks `followed` by transfers. Nothing is consumed after it. */
void coherence_finish(struct coherence *lines);

static inline uint64_t coherence_scaled(const struct coherence *lines, uint64_t count)
{
	return lines->scale ? (uint64_t)(lines->scale * (double)count) : count;
}
