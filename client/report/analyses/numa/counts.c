#include "client/report/analyses/numa/counts.h"

static uint32_t nearest(const struct topology *topology, uint32_t node, bool with_memory)
{
	const uint32_t *distances = topology->nodes[node].distances;
	uint32_t best = TOPOLOGY_NO_NODE;

	for (uint32_t i = 0; i < topology->node_count; i++) {
		if (with_memory ? !topology->nodes[i].has_memory : !topology->nodes[i].cpus->len)
			continue;
		if (i == node)
			return i;
		if (best == TOPOLOGY_NO_NODE || distances[i] < distances[best])
			best = i;
	}
	return best;
}

uint32_t nearest_with_memory(const struct topology *topology, uint32_t node)
{
	return nearest(topology, node, true);
}

void numa_counts_init(struct numa_counts *counts, const struct topology *topology)
{
	size_t side = topology->node_count + 1;

	*counts = (struct numa_counts){
		.topology = topology,
		.matrix = SCOPE_NEW(uint64_t, side * side),
		.nearest_cpus = SCOPE_NEW(uint32_t, topology->node_count),
	};
	for (uint32_t i = 0; i < topology->node_count; i++)
		counts->nearest_cpus[i] = nearest(topology, i, false);
}

/* The first of numaprof's counters that fits, or NUMA_COUNTERS. It leaves stacks out. */
static enum numa_counter numaprof_counter(const struct numa_counts *counts,
					  const struct reference *reference, uint32_t node)
{
	bool page_pinned = reference->flags & REFERENCE_PAGE_PINNED;

	if (reference->flags & REFERENCE_STACK)
		return NUMA_COUNTERS;
	if (reference->flags & REFERENCE_FIRST_TOUCH)
		return page_pinned ? NUMAPROF_FIRST_TOUCH : NUMAPROF_UNPINNED_FIRST_TOUCH;
	if (node == TOPOLOGY_NO_NODE)
		return NUMA_COUNTERS;
	if (counts->nearest_cpus[node] != node)
		return counts->nearest_cpus[node] == reference->pinned_node
			       ? NUMAPROF_LOCAL_CPULESS
			       : NUMAPROF_REMOTE_CPULESS;
	if (reference->pinned_node == TOPOLOGY_NO_NODE)
		return page_pinned ? NUMAPROF_UNPINNED_THREAD : NUMAPROF_UNPINNED_BOTH;
	if (!page_pinned)
		return NUMAPROF_UNPINNED_PAGE;
	return reference->pinned_node == node ? NUMAPROF_LOCAL : NUMAPROF_REMOTE;
}

void numa_counts_add(struct numa_counts *counts, const struct reference *reference,
		     uint32_t page_node, uint64_t accesses, uint64_t pages)
{
	size_t nodes = counts->topology->node_count;
	enum numa_counter own = NUMA_UNKNOWN,
			  theirs = numaprof_counter(counts, reference, page_node);
	bool first = reference->flags & REFERENCE_FIRST_TOUCH;
	struct numa_row *rows[] = {
		DENSE_AT(&counts->by_thread, struct numa_row, reference->thread),
		DENSE_AT(&counts->by_instruction, struct numa_row, reference->instruction),
		DENSE_AT(&counts->by_object, struct numa_row, reference->object),
		DENSE_AT(&counts->by_field, struct numa_row, reference->field),
	};

	if (reference->cpu_node != TOPOLOGY_NO_NODE && page_node != TOPOLOGY_NO_NODE)
		own = reference->cpu_node == page_node ? NUMA_LOCAL : NUMA_REMOTE;
	if (own != NUMA_UNKNOWN && reference->flags & REFERENCE_MEMORY) {
		size_t row = reference->object * nodes;

		for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
			rows[i]->at[own == NUMA_LOCAL ? NUMA_MEMORY_LOCAL : NUMA_MEMORY_REMOTE] +=
				accesses;
		DENSE_AT(&counts->object_nodes, struct object_node, row + reference->cpu_node)
			->from += accesses;
		DENSE_AT(&counts->object_nodes, struct object_node, row + page_node)->to +=
			accesses;
	}
	counts->matrix[MIN(reference->cpu_node, nodes) * (nodes + 1) + MIN(page_node, nodes)] +=
		accesses;
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		rows[i]->at[NUMA_ACCESSES] += accesses;
		rows[i]->at[own] += accesses;
		if (theirs != NUMA_COUNTERS)
			rows[i]->at[theirs] += first ? pages : accesses;
		if (!(reference->flags & (REFERENCE_STACK | REFERENCE_HEAP)))
			rows[i]->at[NUMAPROF_NOT_ALLOCATED] += accesses;
	}
	if (first) {
		struct first_touch like = {reference->object, reference->thread,
					   reference->instruction, 0};

		TABLE_ROW(&counts->first_touches, &like, pages)->pages += pages;
	}
}

struct numa_row numa_counts_total(const struct numa_counts *counts)
{
	const struct numa_row *rows = counts->by_thread.items;
	struct numa_row total = {0};

	for (size_t i = 0; i < counts->by_thread.count; i++)
		add_counts(&total, &rows[i], sizeof(total));
	return total;
}
