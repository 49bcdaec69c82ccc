#include "client/attach/output/header.h"

#include "client/attach/cli/message.h"
#include "common/cleanup.h"
#include "common/escape.h"
#include "common/topology.h"

/* A request is at most 64 KiB, and escaping can make six bytes of one. */
#define MAX_COMMAND_BYTES 2048
#define MAX_TOPOLOGY_BYTES 49152

int rank_in(char **environment, unsigned *source)
{
	/* An mpirun inside a Slurm job leaves SLURM_PROCID the same for a node's ranks. */
	static const char *const names[] = {
		"OMPI_COMM_WORLD_RANK", "PMIX_RANK",	  "PMI_RANK",	  "MV2_COMM_WORLD_RANK",
		"PALS_RANKID",		"FLUX_TASK_RANK", "SLURM_PROCID",
	};

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *text = g_strdup(g_environ_getenv(environment, names[i]));
		guint64 rank;

		if (source)
			*source = i;
		if (text &&
		    g_ascii_string_to_unsigned(g_strstrip(text), 10, 0, INT32_MAX, &rank, NULL))
			return (int)rank;
	}
	return -1;
}

char **process_words(pid_t pid, const char *name)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
	g_autoptr(GStrvBuilder) words = g_strv_builder_new();
	g_autofree char *bytes = NULL;
	size_t size = 0;

	g_file_get_contents(path, &bytes, &size, NULL);
	for (size_t at = 0; at < size; at += strlen(bytes + at) + 1)
		g_strv_builder_add(words, bytes + at);
	return g_strv_builder_end(words);
}

int process_rank(pid_t pid)
{
	g_auto(GStrv) environment = process_words(pid, "environ");
	int rank = rank_in(environment, NULL);

	return rank >= 0 ? rank : rank_in(environ, NULL);
}

static json_t *command_words(char **words)
{
	json_t *array = json_array();
	size_t room = MAX_COMMAND_BYTES;

	for (; *words; words++) {
		if (strlen(*words) >= room) {
			json_array_append_new(array, json_string("..."));
			break;
		}
		room -= strlen(*words) + 1;
		json_array_append_new(array, json_text(*words));
	}
	return array;
}

static json_t *host_topology(void)
{
	g_autoptr(json_t) topology = topology_describe_host();

	if (!topology || json_dumpb(topology, NULL, 0, JSON_COMPACT) <= MAX_TOPOLOGY_BYTES)
		return g_steal_pointer(&topology);
	say_warning("this machine's topology is too large for the trace; give it to trace-report "
		    "with --topology /sys");
	return NULL;
}

/* The file lists the choices, with the one in force in brackets. */
static bool are_pages_huge_by_default(void)
{
	g_autofree char *choices = NULL;

	return g_file_get_contents("/sys/kernel/mm/transparent_hugepage/enabled", &choices, NULL,
				   NULL) &&
	       strstr(choices, "[always]");
}

json_t *describe_trace(const struct options *options)
{
	pid_t pid = options->request.pid;
	g_auto(GStrv) running = options->command ? NULL : process_words(pid, "cmdline");
	long line_size = sysconf(_SC_LEVEL1_DCACHE_LINESIZE);
	int rank = process_rank(pid);

	json_t *header = json_pack(
		"{so so si si so*}", "command", command_words(options->command ?: running), "host",
		json_text(g_get_host_name()), "page_size", getpagesize(), "line_size",
		line_size > 0 ? (int)line_size : 64, "topology", host_topology());

	if (rank >= 0)
		json_object_set_new(header, "rank", json_integer(rank));
	if (options->command)
		json_object_set_new(header, "launched", json_true());
	if (options->request.values)
		json_object_set_new(header, "values", json_true());
	if (options->request.physical)
		json_object_set_new(header, "physical", json_true());
	if (are_pages_huge_by_default())
		json_object_set_new(header, "huge_pages", json_true());
	if (options->function)
		json_object_set_new(header, "function", json_text(options->function));
	return header;
}
