/* The summary that lscpu prints: "name: value" lines, whose order differs between releases. */
#include "client/report/framework/machine/paste.h"

#include <math.h>

/* In the size's unit. lscpu keeps one decimal, and older ones take 1024ths for 1000ths. */
#define ROUNDING 0.075

enum field {
	ONLINE,
	NODES,
	THREADS,
	CORES,
	SOCKETS,
	L1D,
	L1I,
	L2,
	L3,
	L4,
	FIELD_COUNT
};

static const char *const field_names[FIELD_COUNT] = {
	"On-line CPU(s) list",
	"NUMA node(s)",
	"Thread(s) per core",
	"Core(s) per socket",
	"Socket(s)",
	"L1d",
	"L1i",
	"L2",
	"L3",
	"L4",
};

struct summary {
	struct {
		char *text; /* NULL if it is missing */
		size_t line;
	} fields[FIELD_COUNT];
	json_t *nodes;	    /* each with its "line" */
	size_t last;	    /* line that was of use */
	bool is_past_nodes; /* a line was seen that would come after them */
	bool is_hybrid;
};

static uint64_t count_of(const struct summary *summary, enum field field)
{
	guint64 count = 0;

	g_ascii_string_to_unsigned(summary->fields[field].text ?: "", 10, 1, UINT16_MAX, &count,
				   NULL);
	return count;
}

static json_t *parse_cpus(const char *text, size_t line, GError **error)
{
	g_autoptr(GArray) cpus = id_list_parse(text, error);

	if (!cpus)
		g_prefix_error(error, "line %zu: ", line + 1);
	return cpus ? json_id_list(cpus) : NULL;
}

static bool note_node(struct summary *summary, json_int_t id, const char *list, size_t line,
		      GError **error)
{
	json_t *previous = json_array_get(summary->nodes, json_array_size(summary->nodes) - 1);

	if (previous && (uint64_t)id <= json_count_at(previous, "id"))
		return fail_at(error, line, "node %lld is out of order, or of a second machine",
			       id);

	json_t *cpus = parse_cpus(list, line, error);

	summary->last = line;
	return cpus &&
	       !json_array_append_new(summary->nodes, json_pack("{s:I s:o s:I}", "id", id, "cpus",
								cpus, "line", (json_int_t)line));
}

static bool note_line(struct summary *summary, const char *text, size_t line, GError **error)
{
	g_auto(GStrv) pair = match_groups("^([^:]+?)(?: cache)?\\s*:\\s*(.*)$", text);
	g_auto(GStrv) node =
		pair ? match_groups("^NUMA node(\\d{1,6}) CPU\\(s\\)$", pair[1]) : NULL;

	if (!pair)
		return true;
	if (node)
		return note_node(summary, g_ascii_strtoll(node[1], NULL, 10), pair[2], line, error);
	if (!g_ascii_strcasecmp(pair[1], "On-line CPU(s) mask"))
		return fail_at(error, line, "CPUs are given as masks; run lscpu without --hex");
	/* The flags came last until util-linux 2.37, and now come before the caches. */
	summary->is_past_nodes |= g_str_has_prefix(pair[1], "Vulnerabilit") ||
				  (g_str_equal(pair[1], "Flags") && summary->fields[L1D].text);
	for (enum field field = 0; field < FIELD_COUNT; field++) {
		if (g_ascii_strcasecmp(pair[1], field_names[field]) != 0)
			continue;
		/* Each model of core has these lines. */
		if (summary->fields[field].text && field >= THREADS && field <= SOCKETS) {
			summary->is_hybrid = true;
			continue;
		}
		if (summary->fields[field].text)
			return fail_at(error, line,
				       "\"%s\" is in line %zu too; keep only one machine", pair[1],
				       summary->fields[field].line + 1);
		summary->fields[field].text = g_strdup(pair[2]);
		summary->fields[field].line = summary->last = line;
	}
	return true;
}

static bool complete_nodes(struct summary *summary, GError **error)
{
	size_t listed = json_array_size(summary->nodes), line = summary->fields[ONLINE].line;

	if (summary->fields[NODES].text)
		return (listed && listed == count_of(summary, NODES)) ||
		       fail_at(error, summary->fields[NODES].line,
			       "there are '%s' nodes, but the CPUs of %zu are listed; is it cut "
			       "off?",
			       summary->fields[NODES].text, listed);
	if (listed || !summary->is_past_nodes || !summary->fields[ONLINE].text)
		return fail_at(error, summary->last,
			       "lscpu's output has no \"NUMA node(s)\"; is it cut off?");
	/* A kernel without CONFIG_NUMA. */
	return note_node(summary, 0, summary->fields[ONLINE].text, line, error);
}

static bool check_online(const struct summary *summary, const struct topology *topology,
			 GError **error)
{
	if (!summary->fields[ONLINE].text)
		return true;

	size_t line = summary->fields[ONLINE].line;
	g_autoptr(json_t) online = parse_cpus(summary->fields[ONLINE].text, line, error);
	g_autofree char *listed = id_list_format(topology->cpus);

	return online &&
	       (g_str_equal(json_string_value(online), listed) ||
		fail_at(error, line, "CPUs %s are on line, but the nodes have %s; is it cut off?",
			json_string_value(online), listed));
}

/* Some kernels keep offline CPUs in their node's list. */
static void drop_offline_cpus(struct summary *summary)
{
	g_autoptr(GArray) online = id_list_parse(summary->fields[ONLINE].text, NULL);

	if (!online || !online->len)
		return;
	FOR_EACH_JSON (node, summary->nodes) {
		g_autoptr(GArray) cpus = id_list_parse(json_text_at(node, "cpus"), NULL);

		id_list_keep(cpus, online);
		json_object_set_new(node, "cpus", json_id_list(cpus));
	}
}

static bool merge_nodes(const struct summary *summary, json_t *machine, GError **error)
{
	json_t *known = json_object_get(machine, "nodes");

	if (known && json_array_size(known) != json_array_size(summary->nodes))
		return fail_at(error, summary->last, "lscpu and numactl count different nodes");
	FOR_EACH_JSON (node, summary->nodes) {
		json_t *other = json_array_get(known, node_index);

		if (other && (!json_equal(json_at(node, "id"), json_at(other, "id")) ||
			      !json_equal(json_at(node, "cpus"), json_at(other, "cpus"))))
			return fail_at(
				error, json_count_at(node, "line"),
				"numactl describes this node otherwise; keep only one machine");
		json_object_del(node, "line");
	}
	if (!known)
		json_object_set(machine, "nodes", summary->nodes);
	return true;
}

/*
 * The CPUs by node and core. lscpu does not say which are one core's. Firmware lists every core's
 * first thread before any second one; if the nodes rule that out, a core's threads are neighbours.
 */
static GArray *order_by_core(const struct topology *topology, size_t threads)
{
	const uint32_t *cpus = (const uint32_t *)topology->cpus->data;
	GArray *order = g_array_new(false, false, sizeof(uint32_t));
	size_t cores = topology->cpus->len / threads;
	bool are_apart = true;

	for (size_t i = cores; i < topology->cpus->len; i++)
		are_apart &= topology_node_of_cpu(topology, cpus[i]) ==
			     topology_node_of_cpu(topology, cpus[i - cores]);
	for (size_t n = 0; n < topology->node_count; n++) {
		const GArray *own = topology->nodes[n].cpus;

		for (size_t i = 0; i < own->len; i++) {
			size_t at =
				are_apart ? i % threads * (own->len / threads) + i / threads : i;

			g_array_append_val(order, g_array_index(own, uint32_t, at));
		}
	}
	return order;
}

static json_t *deal_cpus(const GArray *order, size_t instances)
{
	size_t share = order->len / instances;
	json_t *lists = json_array();

	for (size_t i = 0; i < instances; i++) {
		g_autoptr(GArray) cpus = g_array_new(false, false, sizeof(uint32_t));

		g_array_append_vals(cpus, &g_array_index(order, uint32_t, i * share), share);
		id_list_sort(cpus);
		json_array_append_new(lists, json_id_list(cpus));
	}
	return lists;
}

/* The roundest whole number of KiB in a range; or 0. */
static uint64_t roundest_size(double least, double most)
{
	for (int bits = 40; bits >= 10; bits--) {
		double size = ldexp(floor(ldexp(most, -bits)), bits);

		if (size > 0 && size >= least)
			return (uint64_t)size;
	}
	return 0;
}

/*
 * "32K" is one cache's size, up to util-linux 2.33. Later ones print the sum of all, as "1.1 MiB"
 * or in bytes, and since 2.37 also "(24 instances)". Adds null if the caches cannot all be alike.
 */
static bool add_cache(const struct summary *summary, enum field field, const GArray *order,
		      json_t *caches, GError **error)
{
	g_auto(GStrv) parts = match_groups("^(\\d{1,12}(?:[.,]\\d+)?)\\s*(K|[KMG]iB|)"
					   "(?|\\s+\\(([1-9]\\d{0,6})\\s+instances?\\)|())$",
					   summary->fields[field].text);

	if (!parts)
		return fail_at(error, summary->fields[field].line, "'%s' is not a cache's size",
			       summary->fields[field].text);

	uint64_t instances = *parts[3] ? g_ascii_strtoull(parts[3], NULL, 10)
				       : count_of(summary, SOCKETS) *
						 (field < L3 ? count_of(summary, CORES) : 1);
	static const char units[] = "BKMG";
	int bits = *parts[2] ? 10 * (int)(strchr(units, g_ascii_toupper(*parts[2])) - units) : 0;
	double scale = ldexp(1, bits) / (strlen(parts[2]) == 1 ? 1 : (double)instances);
	double number = g_ascii_strtod(g_strdelimit(parts[1], ",", '.'), NULL);
	uint64_t size = roundest_size((number - ROUNDING) * scale, (number + ROUNDING) * scale);
	const char *type = field == L1D ? "data" : field == L1I ? "instruction" : "unified";

	json_array_append_new(caches, size && order->len % instances == 0
					      ? describe_cache(MAX(field, L1I) - L1D, type, size, 0,
							       deal_cpus(order, instances))
					      : json_null());
	return true;
}

/* Sums tell nothing of a machine whose cores differ, so that one gets no caches. */
static bool add_caches(const struct summary *summary, const struct topology *topology,
		       json_t *machine, GError **error)
{
	uint64_t threads = count_of(summary, THREADS);

	if (summary->is_hybrid || !summary->fields[L1D].text ||
	    threads * count_of(summary, CORES) * count_of(summary, SOCKETS) != topology->cpus->len)
		return true;

	g_autoptr(GArray) order = order_by_core(topology, threads);
	g_autoptr(json_t) caches = json_array();

	for (enum field field = L1D; field <= L4; field++)
		if (summary->fields[field].text && !add_cache(summary, field, order, caches, error))
			return false;
	FOR_EACH_JSON (cache, caches)
		if (json_is_null(cache))
			return true;
	json_object_set(machine, "caches", caches);
	return true;
}

static bool describe(struct summary *summary, json_t *machine, GError **error)
{
	if (!complete_nodes(summary, error))
		return false;
	drop_offline_cpus(summary);
	if (!merge_nodes(summary, machine, error))
		return false;

	g_autoptr(Topology) topology = topology_from_json(machine, error);

	if (!topology)
		g_prefix_error(error, "line %zu: ", summary->last + 1);
	return topology && check_online(summary, topology, error) &&
	       add_caches(summary, topology, machine, error);
}

bool read_lscpu(char **lines, size_t first, json_t *machine, GError **error)
{
	struct summary summary = {.nodes = json_array(), .last = first};
	bool is_read = true;

	for (size_t i = first; is_read && lines[i]; i++) {
		size_t line = i;
		/* On a terminal lscpu wraps a long list, even inside a number. */
		g_autofree char *text = unwrap_line(lines, &i, "^[-,]?\\d[-,\\d]*$", "");

		is_read = note_line(&summary, text, line, error);
	}
	is_read = is_read && describe(&summary, machine, error);
	for (enum field field = 0; field < FIELD_COUNT; field++)
		g_free(summary.fields[field].text);
	json_decref(summary.nodes);
	return is_read;
}
