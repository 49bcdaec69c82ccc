#include "client/report/framework/machine/machine.h"

#include "client/report/framework/machine/paste.h"
#include "common/lines.h"

#include <math.h>

static json_t *describe_grid(char **parts, GError **error)
{
	guint64 node_count, cpus;

	if (!g_ascii_string_to_unsigned(parts[1], 10, 1, 1024, &node_count, error) ||
	    !g_ascii_string_to_unsigned(parts[2], 10, 1, ID_LIMIT / node_count, &cpus, error))
		return NULL;

	json_t *nodes = json_array();

	for (guint64 i = 0; i < node_count; i++)
		json_array_append_new(
			nodes, json_pack("{s:o}", "cpus",
					 json_sprintf("%lu-%lu", i * cpus, (i + 1) * cpus - 1)));
	return json_pack("{s:o}", "nodes", nodes);
}

static bool is_whole_real(const json_t *json)
{
	double value = json_real_value(json);

	return json_is_real(json) && fabs(value) < 0x1p63 && value == floor(value);
}

/* Scripts write 10.0 and 6.4e10 for whole numbers. */
static void make_integers(json_t *json) // NOLINT(misc-no-recursion): jansson bounds the depth.
{
	const char *key;
	json_t *value;

	FOR_EACH_JSON (item, json) {
		if (is_whole_real(item))
			json_array_set_new(json, item_index,
					   json_integer((json_int_t)json_real_value(item)));
		else
			make_integers(item);
	}
	json_object_foreach (json, key, value) {
		if (is_whole_real(value))
			json_object_set_new(json, key,
					    json_integer((json_int_t)json_real_value(value)));
		else
			make_integers(value);
	}
}

static bool read_json(char **lines, size_t first, json_t *machine, GError **error)
{
	g_autofree char *text = g_strjoinv("\n", lines + first);
	json_error_t why;
	g_autoptr(json_t) json = json_loads(text, JSON_DISABLE_EOF_CHECK, &why);

	if (!json)
		return fail_at(error, first + MAX(why.line, 1) - 1, "%s", why.text);

	/* Prose may follow, but more JSON means a second machine, or a misplaced brace. */
	const char *rest = text + why.position;
	g_auto(GStrv) more = match_groups("(?s)\\A(\\s*|.*?\\n)[{}\\],\"]", rest);

	if (more) {
		for (const char *c = text; c < rest + strlen(more[1]); c++)
			first += *c == '\n';
		return fail_at(error, first, "more JSON follows the machine; keep only one");
	}
	/* A report, or a trace's header, describes the machine that it came from. */
	json_object_update(machine, json_object_get(json, "topology") ?: json);
	make_integers(machine);
	return true;
}

static const struct format {
	const char *name;
	const char *start; /* matches its first line, or a later one if the first are cut off */
	bool (*read)(char **lines, size_t first, json_t *machine, GError **error);
	bool combines; /* with the others that do */
} formats[] = {
	{"JSON", "^\\{\\s*([\"}]|$)", read_json, false},
	{"hwloc's XML", "^<(\\?xml|topology|object)\\b", read_hwloc, false},
	{"numactl's output", "^(available:\\s+\\d|node\\s+(\\d+\\s+(cpus|size|free)|distances):)",
	 read_numactl, true},
	{"lscpu's output",
	 "^(On-line CPU\\(s\\) \\w+|NUMA node(\\d+ CPU)?\\(s\\)|Thread\\(s\\) per core):",
	 read_lscpu, true},
};

static size_t find_start(const struct format *format, char **lines)
{
	g_autoptr(GRegex) start = g_regex_new(format->start, G_REGEX_CASELESS, 0, NULL);
	size_t line = 0;

	while (lines[line] && !g_regex_match(start, lines[line], 0, NULL))
		line++;
	return line;
}

static bool read_lines(char **lines, json_t *machine, GError **error)
{
	const struct format *found = NULL;

	for (const struct format *format = formats; format < formats + G_N_ELEMENTS(formats);
	     format++) {
		size_t first = find_start(format, lines);

		if (!lines[first])
			continue;
		if (found && !(found->combines && format->combines))
			return fail_at(error, first,
				       "this is %s, and the file has %s too; keep only one",
				       format->name, found->name);
		if (!format->read(lines, first, machine, error))
			return false;
		found = format;
	}
	return found ||
	       fail(error, ERROR_USAGE,
		    "no line is of numactl -H, LC_ALL=C lscpu, hwloc's XML or a JSON object");
}

static json_t *load_file(const char *path, GError **error)
{
	g_autoptr(FILE) file = fopen(path, "re");
	g_autoptr(json_t) machine = json_object();
	g_autofree char *bytes = NULL;
	/* Stops early in a binary file, such as a huge trace that was named by mistake. */
	ssize_t size = file ? getdelim(&bytes, &(size_t){0}, '\0', file) : -1;

	if (size < 0) {
		if (file && feof(file))
			fail(error, ERROR_USAGE, "the file is empty");
		else
			fail_errno(error, "cannot read it");
		return NULL;
	}

	g_auto(GStrv) lines = lines_from_bytes(bytes, size, error);

	/* Mail quotes with ">". */
	for (char **line = lines; line && *line; line++) {
		memset(*line, ' ', strspn(*line, "> \t"));
		g_strstrip(*line);
	}
	return lines && read_lines(lines, machine, error) ? g_steal_pointer(&machine) : NULL;
}

static json_t *load_description(const char *description, GError **error)
{
	g_auto(GStrv) grid = match_groups("^\\s*(\\d+)\\s*x\\s*(\\d+)\\s*$", description);

	if (grid)
		return describe_grid(grid, error);
	if (g_file_test(description, G_FILE_TEST_IS_DIR))
		return topology_describe(description, error);
	if (g_file_test(description, G_FILE_TEST_EXISTS))
		return load_file(description, error);
	fail(error, ERROR_USAGE, "neither a file, a copy of /sys, nor a shape such as 4x12");
	return NULL;
}

struct topology *machine_load(const char *description, GError **error)
{
	g_autoptr(GError) cause = NULL;
	g_autoptr(json_t) json = load_description(description, &cause);
	struct topology *topology = json ? topology_from_json(json, &cause) : NULL;

	if (!topology)
		fail(error, ERROR_USAGE, "topology '%s': %s", description, cause->message);
	return topology;
}
