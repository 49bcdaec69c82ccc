/* Topologies of machines that we do not have, from copies of sysfs made here. */
#include "client/report/framework/machine/machine.h"
#include "common/cleanup.h"
#include "tests/unit/random.h"

#include <ftw.h>
#include <sched.h>

static int make_root(void **state)
{
	*state = g_dir_make_tmp("topology-XXXXXX", NULL);
	return !*state;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
			G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *walk)
{
	return remove(path);
}

static int remove_root(void **state)
{
	g_autofree char *root = *state;

	return nftw(root, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static G_GNUC_PRINTF(3, 4) void put(const char *root, const char *text, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *name = g_strdup_vprintf(format, arguments);
	va_end(arguments);

	g_autofree char *path = g_build_filename(root, "devices/system", name, NULL);
	g_autofree char *directory = g_path_get_dirname(path);

	assert_int_equal(g_mkdir_with_parents(directory, 0700), 0);

	g_autoptr(FILE) file = fopen(path, "w");

	assert_non_null(file);
	fprintf(file, "%s\n", text);
}

static void put_node(const char *root, unsigned id, const char *cpus, unsigned kib,
		     const char *distances)
{
	g_autofree char *meminfo = g_strdup_printf("Node %u MemTotal:    %u kB", id, kib);

	put(root, cpus, "node/node%u/cpulist", id);
	put(root, meminfo, "node/node%u/meminfo", id);
	put(root, distances, "node/node%u/distance", id);
}

static void put_cache(const char *root, unsigned cpu, unsigned index, const char *level,
		      const char *type, const char *size, const char *sharers)
{
	const char *const files[][2] = {
		{"level", level},
		{"type", type},
		{"size", size},
		{"ways_of_associativity", "8"},
		{"coherency_line_size", "64"},
		{"shared_cpu_list", sharers},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		put(root, files[i][1], "cpu/cpu%u/cache/index%u/%s", cpu, index, files[i][0]);
}

static void interleaved(const char *root, unsigned cpus, const char *online)
{
	put(root, online, "cpu/online");
	put(root, "0-3", "node/online");
	for (unsigned node = 0; node < 4; node++) {
		g_autoptr(GString) list = g_string_new("");

		for (unsigned cpu = node; cpu < cpus; cpu += 4)
			g_string_append_printf(list, "%s%u", list->len ? "," : "", cpu);
		put_node(root, node, list->str, 1024, "10 21 21 21");
	}

	g_autoptr(Topology) topology = machine_load(root, NULL);

	assert_non_null(topology);
	assert_int_equal(topology->cpus->len, cpus);
	for (unsigned cpu = 0; cpu < cpus; cpu++)
		assert_int_equal(topology_node_of_cpu(topology, cpu), cpu % 4);
	assert_int_equal(topology_node_of_cpu(topology, cpus), TOPOLOGY_NO_NODE);
}

static void cpus_176_on_four_nodes(void **state)
{
	interleaved(*state, 176, "0-175");
}

static void cpus_1024_on_four_nodes(void **state)
{
	interleaved(*state, 1024, "0-1023");
}

static void gaps_and_nodes_without_cpus_or_memory(void **state)
{
	g_autoptr(json_t) expected = json_loads(
		"{\"cpus\": \"0-11,16-27\", \"caches\": [], \"nodes\": ["
		"{\"id\": 0, \"cpus\": \"0-11\", \"memory\": 2048, \"distances\": [10, 21, 17]},"
		"{\"id\": 2, \"cpus\": \"16-27\", \"memory\": 0, \"distances\": [21, 10, 28]},"
		"{\"id\": 5, \"cpus\": \"\", \"memory\": 4096, \"distances\": [17, 28, 10]}]}",
		0, NULL);

	put(*state, "0-11,16-27", "cpu/online");
	put(*state, "0,2,5", "node/online");
	put_node(*state, 0, "0-15", 2, "10 21 17");
	put_node(*state, 2, "16-27", 0, "21 10 28");
	put_node(*state, 5, "", 4, "17 28 10");

	g_autoptr(Topology) topology = machine_load(*state, NULL);

	assert_true(json_equal(topology->json, expected));
	assert_int_equal(topology_node_of_cpu(topology, 12), TOPOLOGY_NO_NODE);
	assert_int_equal(topology->nodes[topology_node_of_cpu(topology, 16)].id, 2);
	assert_int_equal(topology_find_node(topology, 5), 2);
	assert_int_equal(topology_find_node(topology, 1), TOPOLOGY_NO_NODE);
	assert_false(topology->nodes[1].has_memory);
}

static void hybrid_caches_without_numa(void **state)
{
	g_autoptr(json_t) expected =
		json_loads("[{\"level\": 1, \"type\": \"data\", \"size\": 49152, \"ways\": 8,"
			   "  \"line_size\": 64, \"cpus\": [\"1\"]},"
			   " {\"level\": 3, \"type\": \"unified\", \"size\": 8388608, \"ways\": 8,"
			   "  \"line_size\": 64, \"cpus\": [\"1-3\"]},"
			   " {\"level\": 1, \"type\": \"data\", \"size\": 32768, \"ways\": 8,"
			   "  \"line_size\": 64, \"cpus\": [\"2\", \"3\"]}]",
			   0, NULL);
	const char *const own[] = {NULL, "0-1", "2", "3"};

	put(*state, "1-3", "cpu/online");
	for (unsigned cpu = 1; cpu < 4; cpu++) {
		put_cache(*state, cpu, 0, "1", "Data", cpu == 1 ? "48K" : "32K", own[cpu]);
		put_cache(*state, cpu, 1, "3", "Unified", "8192K", "0-3");
	}

	g_autoptr(Topology) topology = machine_load(*state, NULL);

	assert_true(json_equal(json_object_get(topology->json, "caches"), expected));
	assert_int_equal(topology->node_count, 1);
	assert_int_equal(topology_node_of_cpu(topology, 3), 0);
}

static void this_machine_agrees_with_the_kernel(G_GNUC_UNUSED void **state)
{
	g_autoptr(json_t) json = topology_describe_host();
	g_autoptr(Topology) topology = topology_from_json(json, NULL);
	unsigned cpu, node;

	assert_int_equal(getcpu(&cpu, &node), 0);
	assert_int_equal(topology->nodes[topology_node_of_cpu(topology, cpu)].id, node);
	assert_int_equal(topology->cpus->len, sysconf(_SC_NPROCESSORS_ONLN));
}

static void shapes_as_people_type_them(G_GNUC_UNUSED void **state)
{
	g_autoptr(Topology) topology = machine_load(" 4 X 12 ", NULL);

	assert_int_equal(topology->node_count, 4);
	assert_int_equal(topology_node_of_cpu(topology, 47), 3);
	assert_int_equal(topology->nodes[1].distances[1], 10);
	assert_int_equal(topology->nodes[1].distances[0], 20);
}

static void bad_descriptions_name_their_fault(G_GNUC_UNUSED void **state)
{
	static const char *const cases[][2] = {
		{"{}", "must list a node"},
		{"{\"nodes\": [{\"cpus\": \"0\", \"memory\": 0}]}", "one with memory"},
		{"{\"nodes\": [{\"cpus\": \"0-3\"}, {\"cpus\": \"3\"}]}", "CPU 3 is listed twice"},
		{"{\"nodes\": [{\"cpus\": \"3-1\"}]}", "'3-1' is not a list"},
		{"{\"nodes\": [{\"cpus\": \"0-4000000000\"}]}", "is not a list"},
		{"{\"nodes\": [{\"cpus\": 4}]}", "nodes[0]: Expected string"},
		{"{\"nodes\": [{\"id\": 1}, {\"id\": 1}]}", "ids must ascend"},
		{"{\"nodes\": [{\"cpus\": \"0\", \"distances\": [10, 20]}]}", "one distance for"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autoptr(json_t) json = json_loads(cases[i][0], 0, NULL);
		g_autoptr(GError) error = NULL;

		assert_null(topology_from_json(json, &error));
		assert_non_null(strstr(error->message, cases[i][1]));
	}
	assert_null(machine_load("0x4", NULL));
	assert_null(machine_load("four", NULL));
}

#define WITH_ROOT(test) cmocka_unit_test_setup_teardown(test, make_root, remove_root)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_ROOT(cpus_176_on_four_nodes),
		WITH_ROOT(cpus_1024_on_four_nodes),
		WITH_ROOT(gaps_and_nodes_without_cpus_or_memory),
		WITH_ROOT(hybrid_caches_without_numa),
		cmocka_unit_test(this_machine_agrees_with_the_kernel),
		cmocka_unit_test(shapes_as_people_type_them),
		cmocka_unit_test(bad_descriptions_name_their_fault),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
