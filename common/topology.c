#include "common/topology.h"

#include "common/cleanup.h"

/* ACPI's values for a node's own memory, and for one hop. */
#define LOCAL_DISTANCE 10
#define REMOTE_DISTANCE 20

uint32_t topology_node_of_cpu(const struct topology *topology, uint32_t cpu)
{
	const struct topology_node *node = g_hash_table_lookup(topology->node_of_cpu, &cpu);

	return node ? (uint32_t)(node - topology->nodes) : TOPOLOGY_NO_NODE;
}

uint32_t topology_find_node(const struct topology *topology, uint64_t id)
{
	for (uint32_t i = 0; i < topology->node_count; i++)
		if (topology->nodes[i].id == id)
			return i;
	return TOPOLOGY_NO_NODE;
}

static bool parse_distances(struct topology *topology, uint32_t index, const json_t *distances,
			    GError **error)
{
	struct topology_node *node = &topology->nodes[index];

	if (distances && json_array_size(distances) != topology->node_count)
		return fail(error, ERROR_USAGE, "node %u needs one distance for each of %u nodes",
			    node->id, topology->node_count);
	node->distances = g_new(uint32_t, topology->node_count);
	for (uint32_t i = 0; i < topology->node_count; i++) {
		const json_t *given = json_array_get(distances, i);
		json_int_t usual = i == index ? LOCAL_DISTANCE : REMOTE_DISTANCE;
		json_int_t distance = given ? json_integer_value(given) : usual;

		if ((given && !json_is_integer(given)) || distance < 0 || distance > UINT32_MAX)
			return fail(error, ERROR_USAGE,
				    "node %u: distances[%u] must be a whole number, such as 21",
				    node->id, i);
		node->distances[i] = distance;
	}
	return true;
}

static bool parse_node(struct topology *topology, uint32_t index, json_t *json, GError **error)
{
	struct topology_node *node = &topology->nodes[index];
	json_int_t id = index, memory = 1;
	json_t *distances = NULL;
	const char *cpus = "";
	json_error_t why;

	if (json_unpack_ex(json, &why, 0, "{s?I s?s s?I s?o}", "id", &id, "cpus", &cpus, "memory",
			   &memory, "distances", &distances))
		return fail(error, ERROR_USAGE, "nodes[%u]: %s", index, why.text);
	if (id < 0 || id > ID_LIMIT || (index && id <= node[-1].id))
		return fail(error, ERROR_USAGE, "nodes[%u]: ids must ascend from 0 or more", index);
	node->id = id;
	node->has_memory = memory > 0;
	node->cpus = id_list_parse(cpus, error);
	if (!node->cpus)
		return false;
	for (size_t i = 0; i < node->cpus->len; i++) {
		uint32_t *cpu = &g_array_index(node->cpus, uint32_t, i);

		if (!g_hash_table_insert(topology->node_of_cpu, cpu, node))
			return fail(error, ERROR_USAGE, "CPU %u is listed twice", *cpu);
	}
	g_array_append_vals(topology->cpus, node->cpus->data, node->cpus->len);
	return parse_distances(topology, index, distances, error);
}

static bool parse_nodes(struct topology *topology, json_t *nodes, GError **error)
{
	bool has_memory = false;

	for (uint32_t i = 0; i < topology->node_count; i++) {
		if (!parse_node(topology, i, json_array_get(nodes, i), error))
			return false;
		has_memory |= topology->nodes[i].has_memory;
	}
	id_list_sort(topology->cpus);
	return (topology->cpus->len && has_memory) ||
	       fail(error, ERROR_USAGE, "\"nodes\" must list a node with CPUs and one with memory");
}

struct topology *topology_from_json(json_t *json, GError **error)
{
	struct topology *topology = g_new0(struct topology, 1);
	json_t *nodes = json_object_get(json, "nodes");

	topology->json = json_incref(json);
	topology->cpus = g_array_new(false, false, sizeof(uint32_t));
	topology->node_of_cpu = g_hash_table_new(g_int_hash, g_int_equal);
	topology->node_count = json_array_size(nodes);
	topology->nodes = g_new0(struct topology_node, topology->node_count);
	if (parse_nodes(topology, nodes, error))
		return topology;
	topology_free(topology);
	return NULL;
}

void topology_free(struct topology *topology)
{
	if (!topology)
		return;
	g_hash_table_unref(topology->node_of_cpu);
	for (uint32_t i = 0; i < topology->node_count; i++) {
		g_clear_pointer(&topology->nodes[i].cpus, g_array_unref);
		g_free(topology->nodes[i].distances);
	}
	g_free(topology->nodes);
	g_array_unref(topology->cpus);
	json_decref(topology->json);
	g_free(topology);
}
