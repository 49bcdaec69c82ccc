/* The state of the numa analysis, which numa.c fills and result.c and findings.c read. */
#pragma once

#include "client/report/analyses/numa/bindings.h"
#include "client/report/analyses/numa/memory.h"
#include "client/report/analyses/numa/pages.h"
#include "client/report/analyses/numa/usage.h"
#include "client/report/framework/analysis.h"

struct numa {
	struct trace *trace;
	struct topology *topology;
	struct numa_counts counts;
	struct pages pages;
	struct bindings bindings;
	struct page_usage usage;
	struct node_caches caches;
	struct dense instructions; /* parallel to counts.by_instruction */
	struct dense movable;	/* by object: uint64_t, remote accesses that another placement would
				   spare */
	struct dense calls;	/* each thread's system call in progress */
	struct dense not_asked; /* for each space, where placement is still to come */
	struct dense
		unseen; /* in a replay, for each space: ranges that the trace did not see filled */
	GArray *replay_nodes; /* uint32_t: where threads go, in turn; NULL if not a replay */
	uint64_t interval, migrated;
	bool allocations, windows;
	bool is_behind; /* the program has run unseen, and `unseen` does not show that yet */
};

/* The node that all of a thread's CPUs are on, or TOPOLOGY_NO_NODE. */
uint32_t numa_pinned_node(struct numa *numa, uint32_t thread);

json_t *numa_result(struct numa *numa);
void numa_find(struct numa *numa, json_t *result);
void numa_print(const json_t *result, FILE *out);
