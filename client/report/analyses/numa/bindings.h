/* The CPUs that each thread may use, and the memory policies of threads and address ranges. */
#pragma once

#include "client/common/ranges.h"
#include "common/topology.h"
#include "proto/tracerd.h"

struct binding {
	bool started;
	uint32_t pinned_node; /* the one node that all its CPUs are on, or TOPOLOGY_NO_NODE */
	uint32_t policy;      /* MPOL_*, without flags */
	json_t *affinity_log, *policy_log;
};

struct bindings {
	const struct topology *topology;
	struct dense by_thread; /* struct binding */
	GHashTable *by_tid;	/* the latest thread with each tid */
	struct dense ranges;	/* by space: its ranges, with their policies as KEY()s */
};

void bindings_init(struct bindings *bindings, const struct topology *topology);

/* Valid until the next call. */
struct binding *bindings_of(struct bindings *bindings, const struct tracerd_batch *batch);
/* Takes TRACERD_THREAD_START, TRACERD_AFFINITY and TRACERD_MEMORY_POLICY; ignores the rest. */
void bindings_follow(struct bindings *bindings, const struct tracerd_batch *batch,
		     const struct tracerd_record *record);
void bindings_unmap(struct bindings *bindings, uint32_t space, uint64_t start, uint64_t length);
/* The policy of the range, or else that of the thread. */
uint32_t bindings_policy(struct bindings *bindings, const struct tracerd_batch *batch,
			 uint64_t address);

/* Whether it chooses nodes, whichever CPU touches the page. */
bool policy_pins(uint32_t policy);
bool policy_interleaves(uint32_t policy);
