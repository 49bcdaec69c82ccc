#include "client/report/analyses/numa/numa.h"

#define NODES_IN_TEXT_MATRIX 16

static const char *const counter_paths[NUMA_COUNTERS] = {
	"accesses",
	"local",
	"remote",
	"unknown",
	"numaprof.firstTouch",
	"numaprof.unpinnedFirstTouch",
	"numaprof.localAccess",
	"numaprof.remoteAccess",
	"numaprof.unpinnedPageAccess",
	"numaprof.unpinnedThreadAccess",
	"numaprof.unpinnedBothAccess",
	"numaprof.localMcdramAccess",
	"numaprof.remoteMcdramAccess",
	"numaprof.nonAlloc",
	"memory.local",
	"memory.remote",
};

static json_t *nodes_to_json(const struct numa *numa)
{
	json_t *rows = json_array();

	for (uint32_t i = 0; i < numa->topology->node_count; i++) {
		const struct topology_node *node = &numa->topology->nodes[i];
		g_autofree char *cpus = id_list_format(node->cpus);
		json_t *row = json_pack("{s:i s:s s:b s:[]}", "id", node->id, "cpus", cpus,
					"has_memory", node->has_memory, "distances");

		for (uint32_t j = 0; j < numa->topology->node_count; j++)
			json_array_append_new(json_at(row, "distances"),
					      json_integer(node->distances[j]));
		json_set_count(row, "peak_pages", numa->pages.by_node[i].peak);
		json_array_append_new(rows, row);
	}
	return rows;
}

static json_t *matrix_to_json(const struct numa *numa)
{
	size_t side = numa->topology->node_count + 1;
	json_t *rows = json_array();

	for (size_t i = 0; i < side; i++)
		json_array_append_new(rows, json_counts(numa->counts.matrix + i * side, side));
	return rows;
}

static json_t *threads_to_json(struct numa *numa, const struct counters *counters)
{
	json_t *rows = json_array();

	for (uint32_t i = 0; i < numa->trace->program->thread_count; i++) {
		const struct binding *binding =
			DENSE_AT(&numa->bindings.by_thread, struct binding, i);

		if (!binding->started)
			continue;

		json_t *row = thread_to_json(numa->trace->program, i);
		uint32_t node = numa_pinned_node(numa, i);

		json_object_set_new(row, "node",
				    node == TOPOLOGY_NO_NODE
					    ? json_null()
					    : json_integer(numa->topology->nodes[node].id));
		counters_to_json(counters, DENSE_AT(&numa->counts.by_thread, struct numa_row, i),
				 row);
		json_object_set(row, "affinity", binding->affinity_log);
		json_object_set(row, "policy", binding->policy_log);
		json_array_append_new(rows, row);
	}
	return rows;
}

json_t *numa_result(struct numa *numa)
{
	const char *paths[NUMA_COUNTERS];
	struct counters counters = {paths, NUMA_COUNTERS, NUMA_MEMORY_REMOTE};
	struct numa_row total = numa_counts_total(&numa->counts);
	json_t *result = json_pack("{s:[] s:b}", "findings", "replay", numa->pages.replay);

	memcpy(paths, counter_paths, sizeof(paths));
	/* Without --allocations no block is known, and every access would count. */
	if (!numa->allocations)
		paths[NUMAPROF_NOT_ALLOCATED] = NULL;
	counters_to_json(&counters, &total, result);
	json_set_count(result, "migrated_pages", numa->migrated);
	json_set_count(result, "pages_in_huge_pages", numa->pages.huge);
	json_object_set_new(result, "nodes", nodes_to_json(numa));
	json_object_set_new(result, "matrix", matrix_to_json(numa));
	json_object_set_new(result, "threads", threads_to_json(numa, &counters));
	add_object_table(result, numa->trace, &counters, &numa->counts.by_field);
	add_code_tables(result, numa->trace, &counters, &numa->counts.by_instruction,
			&numa->instructions);
	json_object_set(result, "topology", numa->topology->json);
	warn_of_few_samples(numa->trace, total.at[NUMA_ACCESSES]);
	numa_find(numa, result);
	return result;
}

static void print_totals(const json_t *result, FILE *out)
{
	struct column columns[NUMA_COUNTERS + 3] = {
		[NUMA_COUNTERS] = {"pages migrated", "migrated_pages", COLUMN_COUNT},
		{"pages in huge pages", "pages_in_huge_pages", COLUMN_COUNT},
	};

	for (size_t i = 0; i < NUMA_COUNTERS; i++) {
		const char *dot = i < NUMA_MEMORY_LOCAL ? strchr(counter_paths[i], '.') : NULL;

		columns[i] = (struct column){dot ? dot + 1 : counter_paths[i], counter_paths[i],
					     COLUMN_COUNT};
	}
	print_fields(out, result, columns);
}

static void print_nodes(const json_t *result, FILE *out)
{
	const json_t *nodes = json_at(result, "nodes");
	size_t count = json_array_size(nodes);
	g_auto(GStrv) names = memory_zeroed(count + 2, sizeof(char *), "the nodes");

	print_table(out, json_is_true(json_at(result, "replay")) ? "Nodes of the replay" : "Nodes",
		    nodes,
		    COLUMNS({"node", "id", COLUMN_ID}, {"memory", "has_memory", COLUMN_TEXT},
			    {"peak pages", "peak_pages", COLUMN_COUNT},
			    {"CPUs", "cpus", COLUMN_TEXT}));
	for (size_t i = 0; i < count; i++)
		names[i] =
			g_strdup_printf("node %lu", json_count_at(json_array_get(nodes, i), "id"));
	names[count] = g_strdup("unknown");
	if (count > 1 && count <= NODES_IN_TEXT_MATRIX)
		print_matrix(out, "Accesses from threads (rows) to pages (columns)",
			     json_at(result, "matrix"), names);
}

void numa_print(const json_t *result, FILE *out)
{
	static const struct column counts[] = {
		{"remote memory", "memory.remote", COLUMN_COUNT},
		{"local", "local", COLUMN_COUNT},
		{"remote", "remote", COLUMN_COUNT},
		{"unknown", "unknown", COLUMN_COUNT},
		{"first touch", "numaprof.firstTouch", COLUMN_COUNT},
		{"unpinned", "numaprof.unpinnedFirstTouch", COLUMN_COUNT},
		{0},
	};

	print_findings(result, out);
	print_totals(result, out);
	print_nodes(result, out);
	print_joined(out, "By object", json_at(result, "objects"), counts, object_columns);
	print_joined(out, "By field", json_at(result, "fields"), counts, field_columns);
	print_joined(out, "By function", json_at(result, "functions"), counts, function_columns);
	print_joined(out, "By source line", json_at(result, "source_lines"), counts, line_columns);
	print_joined(out, "By thread", json_at(result, "threads"), counts,
		     COLUMNS({"thread", "thread", COLUMN_ID}, {"tid", "tid", COLUMN_ID},
			     {"pinned to", "node", COLUMN_ID}));
}
