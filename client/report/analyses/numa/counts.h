/* Sorts accesses by where their thread ran and where their page lay. */
#pragma once

#include "client/common/containers.h"
#include "common/topology.h"
#include "proto/tracerd.h"

enum numa_counter {
	/* By the CPU that the thread was really on. */
	NUMA_ACCESSES,
	NUMA_LOCAL,
	NUMA_REMOTE,
	NUMA_UNKNOWN,
	/* numaprof's, by what is pinned. */
	NUMAPROF_FIRST_TOUCH,
	NUMAPROF_UNPINNED_FIRST_TOUCH,
	NUMAPROF_LOCAL,
	NUMAPROF_REMOTE,
	NUMAPROF_UNPINNED_PAGE,
	NUMAPROF_UNPINNED_THREAD,
	NUMAPROF_UNPINNED_BOTH,
	NUMAPROF_LOCAL_CPULESS,
	NUMAPROF_REMOTE_CPULESS,
	NUMAPROF_NOT_ALLOCATED,
	/* Those of the local and the remote that missed the caches of their node. */
	NUMA_MEMORY_LOCAL,
	NUMA_MEMORY_REMOTE,
	NUMA_COUNTERS,
};

struct numa_row {
	uint64_t at[NUMA_COUNTERS];
};

enum reference_flag {
	REFERENCE_STACK = 1 << 0,
	REFERENCE_HEAP = 1 << 1,
	REFERENCE_PAGE_PINNED = 1 << 2,
	REFERENCE_FIRST_TOUCH = 1 << 3,
	REFERENCE_MEMORY = 1 << 4, /* no cache had it */
};

/* All about an access but its page's node. Nodes are positions, or TOPOLOGY_NO_NODE. */
struct reference {
	uint32_t thread, instruction, object, field;
	uint32_t cpu_node, pinned_node;
	uint32_t flags;
};

/* The pages of one object that one instruction of one thread touched first. */
struct first_touch {
	uint32_t object, thread;
	uint64_t instruction, pages;
};

struct object_node {
	uint64_t from, to; /* accesses to memory by threads on the node, and to pages on it */
};

struct numa_counts {
	const struct topology *topology;
	struct dense by_thread, by_instruction, by_object, by_field; /* struct numa_row */
	struct dense object_nodes; /* struct object_node, under object * node_count + node */
	/* By thread's node, then page's node. Both have one more, last, for unknown. */
	uint64_t *matrix;
	struct table first_touches; /* struct first_touch */
	uint32_t *nearest_cpus;	    /* for each node, the nearest that has CPUs */
};

void numa_counts_init(struct numa_counts *counts, const struct topology *topology);
/* A reference that is a first touch places `pages` pages of 4 KiB. */
void numa_counts_add(struct numa_counts *counts, const struct reference *reference,
		     uint32_t page_node, uint64_t accesses, uint64_t pages);
struct numa_row numa_counts_total(const struct numa_counts *counts);

/* The node itself if it has any. */
uint32_t nearest_with_memory(const struct topology *topology, uint32_t node);
