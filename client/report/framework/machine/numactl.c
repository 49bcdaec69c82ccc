/* The output of numactl -H. Its lines come in a fixed order, so a missing one shows. */
#include "client/report/framework/machine/paste.h"

#define NUMBERS "((?:\\s+\\d{1,7})*+)$"
#define LEAST_DISTANCE 10

struct cursor {
	char **lines;
	size_t next, line; /* the latter was read last */
	char **groups;	   /* of that line */
	GHashTable *cpus;  /* all so far */
};

/* Takes the next line that is not empty, with the numbers that mail has wrapped off it. */
static bool expect(struct cursor *at, const char *pattern, const char *what, GError **error)
{
	while (at->lines[at->next] && !*at->lines[at->next])
		at->next++;
	if (!at->lines[at->next]) {
		fail_at(error, at->line, "numactl's output is cut off here, before %s", what);
		return false;
	}
	at->line = at->next;

	g_autofree char *text = unwrap_line(at->lines, &at->next, "^\\d[-\\d\\s,()]*$", " ");

	at->next++;
	g_strfreev(at->groups);
	at->groups = match_groups(pattern, text);
	if (!at->groups)
		fail_at(error, at->line, "expected %s, as numactl -H prints it", what);
	return at->groups != NULL;
}

static bool expect_of_node(struct cursor *at, uint32_t id, const char *name, const char *value,
			   GError **error)
{
	g_autofree char *pattern = g_strdup_printf("^node\\s+%u\\s+%s:\\s*%s$", id, name, value);
	g_autofree char *what = g_strdup_printf("\"node %u %s: ...\"", id, name);

	return expect(at, pattern, what, error);
}

static GArray *parse_ids(const struct cursor *at, const char *text, GError **error)
{
	g_autofree char *bare = g_strstrip(g_strdup(text));
	g_auto(GStrv) words = g_regex_split_simple("[\\s,]+", bare, 0, 0);
	g_autofree char *list = g_strjoinv(",", words);
	GArray *ids = id_list_parse(list, error);

	if (!ids)
		g_prefix_error(error, "line %zu: ", at->line + 1);
	return ids;
}

static bool read_node(struct cursor *at, uint32_t id, json_t *nodes, GError **error)
{
	/* --cpu-compress prints ranges, and then their count. */
	if (!expect_of_node(at, id, "cpus", "([-\\d\\s,]*)(?:\\(\\d+\\))?", error))
		return false;

	g_autoptr(GArray) cpus = parse_ids(at, at->groups[1], error);

	for (size_t i = 0; cpus && i < cpus->len; i++) {
		uint32_t cpu = g_array_index(cpus, uint32_t, i);

		if (!g_hash_table_add(at->cpus, GUINT_TO_POINTER(cpu)))
			return fail_at(error, at->line, "CPU %u is listed twice", cpu);
	}
	if (!cpus ||
	    !expect_of_node(at, id, "size", "(?|(\\d{1,12})\\s+MB|()<not available>)", error))
		return false;

	json_t *node = json_pack("{s:I s:o}", "id", (json_int_t)id, "cpus", json_id_list(cpus));

	json_array_append_new(nodes, node);
	if (*at->groups[1])
		json_set_count(node, "memory", g_ascii_strtoull(at->groups[1], NULL, 10) << 20);
	return expect_of_node(at, id, "free", ".*", error);
}

static bool read_row(struct cursor *at, json_t *node, size_t count, GError **error)
{
	uint64_t id = json_count_at(node, "id");
	g_autofree char *pattern = g_strdup_printf("^%lu:" NUMBERS, id);
	g_autofree char *what = g_strdup_printf("the distances from node %lu", id);
	g_autoptr(json_t) row = json_array();

	if (!expect(at, pattern, what, error))
		return false;
	for (char *rest = at->groups[1]; *rest;) {
		json_int_t distance = g_ascii_strtoll(rest, &rest, 10);

		if (distance < LEAST_DISTANCE)
			return fail_at(error, at->line, "a distance of %lld is cut off or wrong",
				       distance);
		json_array_append_new(row, json_integer(distance));
	}
	json_object_set(node, "distances", row);
	return json_array_size(row) == count ||
	       fail_at(error, at->line, "node %lu needs %zu distances, and has %zu", id, count,
		       json_array_size(row));
}

static bool read_distances(struct cursor *at, const GArray *ids, json_t *nodes, GError **error)
{
	if (!expect(at, "^(?|node\\s+distances:()|(No) distance information)",
		    "\"node distances:\"", error))
		return false;
	if (*at->groups[1])
		return true;
	if (!expect(at, "^node" NUMBERS, "the heading of the distances", error))
		return false;

	char *rest = at->groups[1];
	size_t column = 0;

	while (*rest && column < ids->len &&
	       g_ascii_strtoull(rest, &rest, 10) == g_array_index(ids, uint32_t, column))
		column++;
	if (*rest || column < ids->len)
		return fail_at(error, at->line, "the columns are not the nodes listed above");
	FOR_EACH_JSON (node, nodes)
		if (!read_row(at, node, ids->len, error))
			return false;
	return true;
}

static bool read_all(struct cursor *at, json_t *nodes, GError **error)
{
	if (!expect(at, "^available:\\s+\\d+\\s+nodes?\\s+\\(([-\\d,]+)\\)$",
		    "\"available: N nodes (...)\"", error))
		return false;

	g_autoptr(GArray) ids = parse_ids(at, at->groups[1], error);

	for (size_t i = 0; ids && i < ids->len; i++)
		if (!read_node(at, g_array_index(ids, uint32_t, i), nodes, error))
			return false;
	if (!ids || !read_distances(at, ids, nodes, error))
		return false;
	for (size_t i = at->next; at->lines[i]; i++)
		if (g_regex_match_simple("^(available:\\s+\\d|node\\s+\\d+\\s+cpus:)", at->lines[i],
					 G_REGEX_CASELESS, 0))
			return fail_at(error, i, "a second machine begins here; keep only one");
	return true;
}

bool read_numactl(char **lines, size_t first, json_t *machine, GError **error)
{
	g_autoptr(GHashTable) cpus = g_hash_table_new(NULL, NULL);
	struct cursor at = {.lines = lines, .next = first, .cpus = cpus};
	json_t *nodes = json_array();
	bool is_read = read_all(&at, nodes, error);

	json_object_set_new(machine, "nodes", nodes);
	g_strfreev(at.groups);
	return is_read;
}
