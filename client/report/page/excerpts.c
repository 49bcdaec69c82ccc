/* The source text around each line that a report names. */
#include "client/report/page/html.h"
#include "client/symbols/symbols.h"

#include <sys/stat.h>

#define CONTEXT_LINES 12
#define LONGEST_LINE 240
#define LARGEST_FILE (32 << 20)
#define BUDGET (1 << 20)

/* Fills `wanted` with each file's lines, in the report's order: what matters most comes first. */
static void find_places(json_t *json, json_t *wanted)
{
	const char *file = json_text_at(json, "file"), *key;
	json_t *member;

	if (*file && json_count_at(json, "line")) {
		if (!json_object_get(wanted, file))
			json_object_set_new(wanted, file, json_array());
		json_array_append(json_object_get(wanted, file), json_at(json, "line"));
	}
	FOR_EACH_JSON (element, json)
		find_places(element, wanted);
	json_object_foreach (json, key, member)
		find_places(member, wanted);
}

static size_t add_excerpt(json_t *excerpt, char **lines, size_t count, size_t around)
{
	size_t bytes = 0;

	for (size_t number = MAX(around, CONTEXT_LINES + 1) - CONTEXT_LINES;
	     number <= MIN(around + CONTEXT_LINES, count); number++) {
		g_autofree char *key = g_strdup_printf("%zu", number);
		g_autofree char *text = g_utf8_make_valid(
			lines[number - 1], strnlen(g_strchomp(lines[number - 1]), LONGEST_LINE));

		if (!json_object_get(excerpt, key))
			bytes += strlen(key) + strlen(text);
		json_object_set_new(excerpt, key, json_string(text));
	}
	return bytes;
}

/* The path comes from debug information, and may name a device or a pipe. */
static json_t *read_excerpts(const char *path, const json_t *numbers, uint64_t traced_ns,
			     size_t *spent)
{
	g_autofree char *text = NULL;
	struct stat status;

	if (stat(path, &status) || !S_ISREG(status.st_mode) || !status.st_size ||
	    status.st_size > LARGEST_FILE || !g_file_get_contents(path, &text, NULL, NULL))
		return NULL;

	g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
	size_t count = g_strv_length(lines);
	json_t *excerpt = json_object();

	FOR_EACH_JSON (number, numbers)
		if (*spent < BUDGET)
			*spent += add_excerpt(excerpt, lines, count, json_integer_value(number));
	return json_pack("{s:b s:o}", "changed",
			 traced_ns && (uint64_t)status.st_mtime > traced_ns / 1000000000, "lines",
			 excerpt);
}

/* A container's own file comes first: nothing shows whether the host's is the same. */
static char *locate(const char *path)
{
	g_auto(GStrv) roots = symbol_directories();

	for (char **root = roots; *root; root++) {
		g_autofree char *inside = g_build_filename(*root, path, NULL);

		if (g_file_test(inside, G_FILE_TEST_IS_REGULAR))
			return g_steal_pointer(&inside);
	}
	return g_strdup(path);
}

json_t *excerpts_collect(const json_t *report)
{
	g_autoptr(json_t) wanted = json_object();
	json_t *sources = json_object(), *numbers;
	const char *path;
	uint64_t traced_ns = json_count_at(report, "trace.start_unix_ns");
	size_t spent = 0;

	find_places((json_t *)report, wanted);
	json_object_foreach (wanted, path, numbers) {
		g_autofree char *file = locate(path);

		json_object_set_new(sources, path, read_excerpts(file, numbers, traced_ns, &spent));
	}
	return sources;
}
