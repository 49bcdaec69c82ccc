/* Reads the topology of a machine from sysfs, and its TLBs from CPUID. */
#include "common/cleanup.h"
#include "common/topology.h"

#include <cpuid.h>

/* NULL if the file is missing. */
static char *read_attribute(const char *directory, const char *name)
{
	g_autofree char *path = g_build_filename(directory, name, NULL);
	char *text = NULL;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : NULL;
}

static json_int_t read_number(const char *directory, const char *name)
{
	g_autofree char *text = read_attribute(directory, name);

	return text ? g_ascii_strtoll(text, NULL, 10) : 0;
}

static GArray *read_list(const char *directory, const char *name)
{
	g_autofree char *text = read_attribute(directory, name);

	return text ? id_list_parse(text, NULL) : NULL;
}

static json_t *list_to_json(const GArray *ids)
{
	g_autofree char *text = id_list_format(ids);

	return json_string(text);
}

/* A node's list keeps CPUs that have gone offline on some kernels. */
static json_t *read_online_cpus(const char *directory, const char *name, const GArray *online)
{
	g_autoptr(GArray) listed = read_list(directory, name);

	if (!listed)
		return json_string("");
	id_list_keep(listed, online);
	return list_to_json(listed);
}

static json_t *describe_node(const char *system, uint32_t id, const GArray *online)
{
	g_autofree char *directory = g_strdup_printf("%s/node/node%u", system, id);
	g_autofree char *meminfo = read_attribute(directory, "meminfo");
	g_autofree char *distances = read_attribute(directory, "distance");
	const char *total = meminfo ? strstr(meminfo, "MemTotal:") : NULL;
	json_t *node = json_pack("{s:I s:o}", "id", (json_int_t)id, "cpus",
				 read_online_cpus(directory, "cpulist", online));

	if (total) {
		json_int_t kib = g_ascii_strtoll(total + strlen("MemTotal:"), NULL, 10);

		json_object_set_new(node, "memory", json_integer(kib * 1024));
	}
	if (distances) {
		/* One number for each online node, whatever their ids. */
		g_auto(GStrv) words = g_strsplit(distances, " ", -1);
		json_t *row = json_array();

		for (char **word = words; *word; word++)
			json_array_append_new(row, json_integer(g_ascii_strtoll(*word, NULL, 10)));
		json_object_set_new(node, "distances", row);
	}
	return node;
}

static json_t *describe_nodes(const char *system, const GArray *online)
{
	g_autoptr(GArray) ids = read_list(system, "node/online");

	/* A kernel without CONFIG_NUMA has no node directory. */
	if (!ids)
		return json_pack("[{s:i s:o}]", "id", 0, "cpus", list_to_json(online));

	json_t *nodes = json_array();

	for (size_t i = 0; i < ids->len; i++)
		json_array_append_new(
			nodes, describe_node(system, g_array_index(ids, uint32_t, i), online));
	return nodes;
}

/* Caches of one kind and geometry make one entry, so a hybrid CPU has several for a level. */
static void add_cache(json_t *kinds, const char *directory, const char *type, json_t *cpus)
{
	g_autofree char *lower = g_ascii_strdown(type, -1);
	/* The kernel gives the size as a number of KiB, followed by "K". */
	g_autoptr(json_t) kind =
		json_pack("{s:I s:s s:I s:I s:I s:[]}", "level", read_number(directory, "level"),
			  "type", lower, "size", read_number(directory, "size") * 1024, "ways",
			  read_number(directory, "ways_of_associativity"), "line_size",
			  read_number(directory, "coherency_line_size"), "cpus");

	if (!kind)
		return;

	g_autofree char *key = json_dumps(kind, JSON_COMPACT);

	if (!json_object_get(kinds, key))
		json_object_set(kinds, key, kind);
	json_array_append(json_object_get(json_object_get(kinds, key), "cpus"), cpus);
}

static json_t *describe_caches(const char *system, const GArray *online)
{
	g_autoptr(json_t) kinds = json_object();
	json_t *caches = json_array(), *kind;
	const char *key;

	for (size_t i = 0; i < online->len; i++) {
		uint32_t cpu = g_array_index(online, uint32_t, i);

		for (unsigned index = 0;; index++) {
			g_autofree char *directory =
				g_strdup_printf("%s/cpu/cpu%u/cache/index%u", system, cpu, index);
			g_autofree char *type = read_attribute(directory, "type");

			if (!type)
				break;

			g_autoptr(json_t) cpus =
				read_online_cpus(directory, "shared_cpu_list", online);

			/* Every CPU that shares a cache lists it. The first speaks for all. */
			if (g_ascii_strtoull(json_string_value(cpus), NULL, 10) == cpu)
				add_cache(kinds, directory, type, cpus);
		}
	}
	json_object_foreach (kinds, key, kind)
		json_array_append(caches, kind);
	return caches;
}

json_t *topology_describe(const char *sysfs, GError **error)
{
	g_autofree char *system = g_build_filename(sysfs, "devices", "system", NULL);
	g_autoptr(GArray) online = read_list(system, "cpu/online");

	if (!online || !online->len) {
		fail(error, ERROR_UNSUPPORTED, "%s/cpu/online lists no CPUs", system);
		return NULL;
	}
	return json_pack("{s:o s:o s:o}", "cpus", list_to_json(online), "nodes",
			 describe_nodes(system, online), "caches", describe_caches(system, online));
}

static void add_tlb(json_t *tlbs, unsigned level, const char *type, unsigned entries, unsigned ways)
{
	if (entries && ways)
		json_array_append_new(tlbs, json_pack("{s:i s:s s:i s:i}", "level", level, "type",
						      type, "entries", entries, "ways", ways));
}

/* Leaf 0x18 has a subleaf for each TLB. */
static void describe_intel_tlbs(json_t *tlbs)
{
	/* 4 serves only loads and stands for the data TLB; 5, for stores, is left out. */
	static const char *const types[32] = {NULL, "data", "instruction", "unified", "data"};
	unsigned a, b, c, d;

	for (unsigned i = 0, last = 0; i <= last && __get_cpuid_count(0x18, i, &a, &b, &c, &d);
	     i++) {
		bool holds_4k_pages = b & 1;

		if (i == 0)
			last = MIN(a, 64);
		if (types[d & 31] && holds_4k_pages)
			add_tlb(tlbs, d >> 5 & 7, types[d & 31], (b >> 16) * c, b >> 16);
	}
}

/* These two leaves read as zero on Intel. */
static void describe_amd_tlbs(json_t *tlbs)
{
	static const unsigned coded_ways[16] = {0, 1, 2, 3, 4, 6, 8, 0, 16, 0, 32, 48, 64, 96, 128};
	static const char *const types[] = {"instruction", "data"};
	unsigned a, first, second, c, d;

	if (!__get_cpuid(0x80000005, &a, &first, &c, &d) ||
	    !__get_cpuid(0x80000006, &a, &second, &c, &d))
		return;
	for (unsigned half = 0; half < 2; half++, first >>= 16, second >>= 16) {
		unsigned entries = first & 0xff, ways = first >> 8 & 0xff;

		add_tlb(tlbs, 1, types[half], entries, ways == 0xff ? entries : ways);
		entries = second & 0xfff;
		ways = second >> 12 & 15;
		add_tlb(tlbs, 2, types[half], entries, ways == 15 ? entries : coded_ways[ways]);
	}
}

json_t *topology_describe_host(void)
{
	json_t *topology = topology_describe("/sys", NULL);

	if (!topology)
		return NULL;

	json_t *tlbs = json_array();

	describe_intel_tlbs(tlbs);
	describe_amd_tlbs(tlbs);
	json_object_set_new(topology, "tlbs", tlbs);
	return topology;
}
