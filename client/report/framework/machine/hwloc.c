/* The XML of hwloc's lstopo, in any version that the library reads. */
#include "client/report/framework/machine/paste.h"

#include <hwloc.h>

G_DEFINE_AUTO_CLEANUP_FREE_FUNC(hwloc_topology_t, hwloc_topology_destroy, NULL)
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(hwloc_bitmap_t, hwloc_bitmap_free, NULL)

static json_t *list_of(hwloc_const_bitmap_t cpus)
{
	g_autofree char *text = NULL;

	return json_string(hwloc_bitmap_list_asprintf(&text, cpus) < 0 ? "" : text);
}

/* NULL unless the matrix has all the nodes. */
static json_t *distances_from(struct hwloc_distances_s *matrix, hwloc_obj_t node, GPtrArray *nodes)
{
	g_autoptr(json_t) row = json_array();

	for (size_t i = 0; i < nodes->len; i++) {
		hwloc_uint64_t there, back;

		if (!matrix ||
		    hwloc_distances_obj_pair_values(matrix, node, nodes->pdata[i], &there, &back))
			return NULL;
		json_array_append_new(row, json_integer((json_int_t)there));
	}
	return g_steal_pointer(&row);
}

static int compare_nodes(const void *a, const void *b)
{
	return COMPARE((*(const hwloc_obj_t *)a)->os_index, (*(const hwloc_obj_t *)b)->os_index);
}

static json_t *describe_nodes(hwloc_topology_t topology)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();
	g_auto(hwloc_bitmap_t) left =
		hwloc_bitmap_dup(hwloc_topology_get_topology_cpuset(topology));
	g_auto(hwloc_bitmap_t) own = hwloc_bitmap_alloc();
	struct hwloc_distances_s *matrix = NULL;
	json_t *described = json_array();

	for (hwloc_obj_t node = NULL;
	     (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node));)
		g_ptr_array_add(nodes, node);
	g_ptr_array_sort(nodes, compare_nodes);
	hwloc_distances_get_by_type(topology, HWLOC_OBJ_NUMANODE, &(unsigned){1}, &matrix,
				    HWLOC_DISTANCES_KIND_MEANS_LATENCY, 0);
	for (size_t i = 0; i < nodes->len; i++) {
		hwloc_obj_t node = nodes->pdata[i];

		/* hwloc gives a node without CPUs those near it. Linux numbers such nodes last. */
		hwloc_bitmap_and(own, node->cpuset, left);
		hwloc_bitmap_andnot(left, left, own);
		json_array_append_new(
			described, json_pack("{s:I s:o s:I s:o*}", "id", (json_int_t)node->os_index,
					     "cpus", list_of(own), "memory",
					     (json_int_t)node->attr->numanode.local_memory,
					     "distances", distances_from(matrix, node, nodes)));
	}
	if (matrix)
		hwloc_distances_release(topology, matrix);
	return described;
}

static void add_cache(json_t *kinds, hwloc_obj_t cache)
{
	const struct hwloc_cache_attr_s *shape = &cache->attr->cache;
	const char *type = shape->type == HWLOC_OBJ_CACHE_DATA		? "data"
			   : shape->type == HWLOC_OBJ_CACHE_INSTRUCTION ? "instruction"
									: "unified";
	/* -1 is fully associative, and 0 unknown. */
	uint64_t ways = shape->associativity >= 0 ? (uint64_t)shape->associativity
			: shape->linesize	  ? shape->size / shape->linesize
						  : 0;
	g_autoptr(json_t) kind =
		describe_cache(shape->depth, type, shape->size, ways, json_array());
	g_autofree char *key = json_dumps(kind, JSON_COMPACT);

	if (!json_object_get(kinds, key))
		json_object_set(kinds, key, kind);
	json_array_append_new(json_object_get(json_object_get(kinds, key), "cpus"),
			      list_of(cache->cpuset));
}

static json_t *describe_caches(hwloc_topology_t topology)
{
	g_autoptr(json_t) kinds = json_object();
	json_t *caches = json_array(), *kind;
	const char *key;

	for (int depth = hwloc_topology_get_depth(topology); depth--;)
		for (hwloc_obj_t object = NULL;
		     (object = hwloc_get_next_obj_by_depth(topology, depth, object));)
			if (hwloc_obj_type_is_cache(object->type))
				add_cache(kinds, object);
	json_object_foreach (kinds, key, kind)
		json_array_append(caches, kind);
	return caches;
}

/* hwloc does not say where a document is broken. GLib does, so it gets the lines in their places.
 */
static char *extract_document(char **lines, size_t first, GError **error)
{
	static const GMarkupParser no_callbacks;
	g_autoptr(GMarkupParseContext) parser =
		g_markup_parse_context_new(&no_callbacks, 0, NULL, NULL);
	/* GLib does not count a newline that is the first byte. */
	g_autoptr(GString) text = g_string_new(" ");
	size_t last = first;
	bool has_ended = false;

	for (size_t i = 0; lines[i]; i++) {
		if (has_ended && g_str_has_prefix(lines[i], "<topology")) {
			fail_at(error, i, "a second machine begins here; keep only one");
			return NULL;
		}
		if (has_ended)
			continue;

		const char *end = i < first ? NULL : strstr(lines[i], "</topology>");

		has_ended = end != NULL;
		if (i >= first && *lines[i])
			g_string_append_len(text, lines[last = i],
					    end ? end + strlen("</topology>") - lines[i] : -1);
		g_string_append_c(text, '\n');
	}
	if (!has_ended) {
		fail_at(error, last, "hwloc's XML is cut off here, before </topology>");
		return NULL;
	}
	if (!g_markup_parse_context_parse(parser, text->str, (gssize)text->len, error) ||
	    !g_markup_parse_context_end_parse(parser, error))
		return NULL;
	/* hwloc's own parser takes no empty line before the first element. */
	while (g_string_replace(text, "\n\n", "\n", 0))
		continue;
	return g_strdup(g_strchug(text->str));
}

bool read_hwloc(char **lines, size_t first, json_t *machine, GError **error)
{
	g_autofree char *xml = extract_document(lines, first, error);
	g_auto(hwloc_topology_t) topology = NULL;

	if (!xml)
		return false;
	/* The whole machine, even if lstopo ran inside a job's cpuset. */
	if (hwloc_topology_init(&topology) ||
	    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) ||
	    hwloc_topology_set_icache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL) ||
	    hwloc_topology_set_xmlbuffer(topology, xml, (int)strlen(xml) + 1) ||
	    hwloc_topology_load(topology))
		return fail_at(error, first,
			       "hwloc " HWLOC_VERSION " refuses the XML that begins here; "
			       "HWLOC_XML_VERBOSE=1 shows why");
	json_object_set_new(machine, "nodes", describe_nodes(topology));
	json_object_set_new(machine, "caches", describe_caches(topology));
	return true;
}
