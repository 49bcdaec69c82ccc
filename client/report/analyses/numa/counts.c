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

static guint first_touch_hash(const void *key)
{
	const struct first_touch *touch = key;

	return (touch->object * 8191 + touch->thread) * 131071 + touch->instruction;
}

static gboolean first_touch_equal(const void *first, const void *second)
{
	const struct first_touch *a = first, *b = second;

	return a->object == b->object && a->thread == b->thread && a->instruction == b->instruction;
}

void numa_counts_init(struct numa_counts *counts, const struct topology *topology)
{
	size_t side = topology->node_count + 1;

	*counts = (struct numa_counts){
		.topology = topology,
		.matrix = memory_zeroed(side * side, sizeof(uint64_t), "the matrix of nodes"),
		.first_touches =
			g_hash_table_new_full(first_touch_hash, first_touch_equal, g_free, NULL),
		.nearest_cpus = g_new(uint32_t, topology->node_count),
	};
	for (uint32_t i = 0; i < topology->node_count; i++)
		counts->nearest_cpus[i] = nearest(topology, i, false);
}

void numa_counts_clear(struct numa_counts *counts)
{
	g_free(counts->by_thread.items);
	g_free(counts->by_instruction.items);
	g_free(counts->by_object.items);
	g_free(counts->object_nodes.items);
	g_free(counts->matrix);
	g_free(counts->nearest_cpus);
	g_hash_table_unref(counts->first_touches);
}

/* The first of numaprof's counters that fits, or NUMA_COUNTERS. It leaves stacks out. */
static enum numa_counter numaprof_counter(const struct numa_counts *counts,
					  const struct visit *visit, uint32_t node)
{
	bool page_pinned = visit->flags & VISIT_PAGE_PINNED;

	if (visit->flags & VISIT_STACK)
		return NUMA_COUNTERS;
	if (visit->flags & VISIT_FIRST_TOUCH)
		return page_pinned ? NUMAPROF_FIRST_TOUCH : NUMAPROF_UNPINNED_FIRST_TOUCH;
	if (node == TOPOLOGY_NO_NODE)
		return NUMA_COUNTERS;
	if (counts->nearest_cpus[node] != node)
		return counts->nearest_cpus[node] == visit->pinned_node ? NUMAPROF_LOCAL_CPULESS
									: NUMAPROF_REMOTE_CPULESS;
	if (visit->pinned_node == TOPOLOGY_NO_NODE)
		return page_pinned ? NUMAPROF_UNPINNED_THREAD : NUMAPROF_UNPINNED_BOTH;
	if (!page_pinned)
		return NUMAPROF_UNPINNED_PAGE;
	return visit->pinned_node == node ? NUMAPROF_LOCAL : NUMAPROF_REMOTE;
}

static void add_first_touch(struct numa_counts *counts, const struct visit *visit, uint64_t pages)
{
	struct first_touch key = {visit->object, visit->thread, visit->instruction, 0};
	struct first_touch *touch = g_hash_table_lookup(counts->first_touches, &key);

	if (!touch) {
		touch = g_memdup2(&key, sizeof(key));
		g_hash_table_add(counts->first_touches, touch);
	}
	touch->pages += pages;
}

void numa_counts_add(struct numa_counts *counts, const struct visit *visit, uint32_t page_node,
		     uint64_t accesses, uint64_t pages)
{
	size_t nodes = counts->topology->node_count;
	enum numa_counter own = NUMA_UNKNOWN, theirs = numaprof_counter(counts, visit, page_node);
	bool first = visit->flags & VISIT_FIRST_TOUCH;
	struct numa_row *rows[] = {
		DENSE_AT(&counts->by_thread, struct numa_row, visit->thread),
		DENSE_AT(&counts->by_instruction, struct numa_row, visit->instruction),
		DENSE_AT(&counts->by_object, struct numa_row, visit->object),
	};

	if (visit->cpu_node != TOPOLOGY_NO_NODE && page_node != TOPOLOGY_NO_NODE) {
		size_t row = visit->object * nodes;

		own = visit->cpu_node == page_node ? NUMA_LOCAL : NUMA_REMOTE;
		DENSE_AT(&counts->object_nodes, struct object_node, row + visit->cpu_node)->from +=
			accesses;
		DENSE_AT(&counts->object_nodes, struct object_node, row + page_node)->to +=
			accesses;
	}
	counts->matrix[MIN(visit->cpu_node, nodes) * (nodes + 1) + MIN(page_node, nodes)] +=
		accesses;
	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
		rows[i]->at[NUMA_ACCESSES] += accesses;
		rows[i]->at[own] += accesses;
		if (theirs != NUMA_COUNTERS)
			rows[i]->at[theirs] += first ? pages : accesses;
		if (!(visit->flags & (VISIT_STACK | VISIT_HEAP)))
			rows[i]->at[NUMAPROF_NOT_ALLOCATED] += accesses;
	}
	if (first)
		add_first_touch(counts, visit, pages);
}

struct numa_row numa_counts_total(const struct numa_counts *counts)
{
	const struct numa_row *rows = counts->by_thread.items;
	struct numa_row total = {0};

	for (size_t i = 0; i < counts->by_thread.count; i++)
		for (enum numa_counter counter = 0; counter < NUMA_COUNTERS; counter++)
			total.at[counter] += rows[i].at[counter];
	return total;
}
