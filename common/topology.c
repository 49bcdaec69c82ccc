#include "common/topology.h"

#include "common/cleanup.h"

/* ACPI's values for a node's own memory, and for one hop. */
#define LOCAL_DISTANCE 10
#define REMOTE_DISTANCE 20

static int compare_ids(const void *a, const void *b)
{
	return (*(const uint32_t *)a > *(const uint32_t *)b) -
	       (*(const uint32_t *)a < *(const uint32_t *)b);
}

void id_list_sort(GArray *ids)
{
	g_array_sort(ids, compare_ids);
}

void id_list_keep(GArray *ids, const GArray *wanted)
{
	uint32_t *id = (uint32_t *)ids->data;
	size_t kept = 0;

	for (size_t i = 0; i < ids->len && wanted->len; i++)
		if (bsearch(&id[i], wanted->data, wanted->len, sizeof(*id), compare_ids))
			id[kept++] = id[i];
	g_array_set_size(ids, kept);
}

static bool append_range(GArray *ids, const char *range)
{
	g_auto(GStrv) ends = g_strsplit(range, "-", 2);
	guint64 first, last;

	if (!ends[0] ||
	    !g_ascii_string_to_unsigned(g_strstrip(ends[0]), 10, 0, ID_LIMIT, &first, NULL))
		return false;
	last = first;
	if (ends[1] &&
	    !g_ascii_string_to_unsigned(g_strstrip(ends[1]), 10, first, ID_LIMIT, &last, NULL))
		return false;
	for (uint32_t id = first; id <= last; id++)
		g_array_append_val(ids, id);
	return ids->len <= ID_LIMIT;
}

GArray *id_list_parse(const char *text, GError **error)
{
	g_autoptr(GArray) ids = g_array_new(false, false, sizeof(uint32_t));
	g_autofree char *stripped = g_strstrip(g_strdup(text ? text : ""));
	g_auto(GStrv) ranges = g_strsplit(stripped, ",", -1);

	for (char **range = ranges; *range; range++) {
		if (!append_range(ids, *range)) {
			fail(error, ERROR_USAGE, "'%s' is not a list such as 0-11,16-27", stripped);
			return NULL;
		}
	}
	id_list_sort(ids);
	return g_steal_pointer(&ids);
}

char *id_list_format(const GArray *ids)
{
	const uint32_t *id = (const uint32_t *)ids->data;
	GString *text = g_string_new("");

	for (size_t first = 0, last = 0; first < ids->len; first = ++last) {
		while (last + 1 < ids->len && id[last + 1] == id[last] + 1)
			last++;
		g_string_append_printf(text, "%s%u", first ? "," : "", id[first]);
		if (last > first)
			g_string_append_printf(text, "-%u", id[last]);
	}
	return g_string_free(text, false);
}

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
