#include "client/report/framework/machine/paste.h"

#include "client/common/text.h"

#define USUAL_LINE_SIZE 64

bool fail_at(GError **error, size_t line, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	return fail(error, ERROR_USAGE, "line %zu: %s", line + 1, text);
}

char **match_groups(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch_all(match) : NULL;
}

char *unwrap_line(char **lines, size_t *at, const char *rest, const char *separator)
{
	GString *text = g_string_new(lines[*at]);

	for (size_t next = *at + 1; lines[next]; next++) {
		/* Some mail programs put an empty line after each line. */
		if (!*lines[next] && next == *at + 1)
			continue;
		if (!g_regex_match_simple(rest, lines[next], G_REGEX_RAW, 0))
			break;
		g_string_append_printf(text, "%s%s", separator, lines[next]);
		*at = next;
	}
	return g_string_free(text, false);
}

json_t *json_id_list(const GArray *ids)
{
	g_autofree char *text = id_list_format(ids);

	return json_string(text);
}

/* The most that make whole sets, up to what current CPUs have. */
static uint64_t usual_ways(unsigned level, uint64_t size)
{
	uint64_t ways = level == 1 ? 12 : 16;

	while (size / USUAL_LINE_SIZE % ways)
		ways--;
	return ways;
}

json_t *describe_cache(unsigned level, const char *type, uint64_t size, uint64_t ways, json_t *cpus)
{
	json_t *cache = json_pack("{s:i s:s s:I s:I s:o}", "level", level, "type", type, "size",
				  (json_int_t)size, "ways",
				  (json_int_t)(ways ?: usual_ways(level, size)), "cpus", cpus);

	if (!ways)
		json_object_set_new(cache, "assumed", json_true());
	return cache;
}
