/* The format of "Callgrind Format Specification" in Valgrind's manual. */
#include "client/report/exports/profile.h"

#include "client/common/text.h"

#include <inttypes.h>

static void G_GNUC_PRINTF(2, 3) put(struct sink *sink, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	for (const char *at = text; *at; at++)
		sink_write(sink, at, 1);
}

/* With a number before it, a name may itself begin with a bracket. */
static void put_name(struct sink *sink, json_t *numbers, const char *key, const char *name)
{
	g_autofree char *escaped = escape_text(*name ? name : "???");
	g_autofree char *known = g_strconcat(key, escaped, NULL);
	json_t *number = json_object_get(numbers, known);

	if (number) {
		put(sink, "%s=(%lld)\n", key, json_integer_value(number));
		return;
	}
	json_set_count(numbers, known, json_object_size(numbers) + 1);
	put(sink, "%s=(%zu) %s\n", key, json_object_size(numbers), escaped);
}

static void put_figures(struct sink *sink, const char *const *figures, const json_t *row)
{
	for (; *figures; figures++)
		put(sink, " %" PRIu64, json_count_at(row, *figures));
	put(sink, "\n");
}

void callgrind_write(struct sink *sink, const json_t *report)
{
	const char *const *figures = profile_figures(report);
	g_autofree char *events = g_strjoinv(" ", (char **)figures);
	g_autofree char *command = escape_text(
		json_string_value(json_array_get(json_at(report, "trace.command"), 0)) ?: "");
	g_autoptr(json_t) numbers = json_object();

	put(sink,
	    "# callgrind format\nversion: 1\ncreator: trace-report " TRACERD_VERSION
	    "\npid: %" PRIu64 "\ncmd: %s\npositions: line\nevents: %s\nsummary:",
	    json_count_at(report, "trace.pid"), command, events);
	put_figures(sink, figures, report);
	FOR_EACH_JSON (row, json_at(report, "costs")) {
		put_name(sink, numbers, "ob", json_text_at(row, "module"));
		put_name(sink, numbers, "fl", json_text_at(row, "file"));
		put_name(sink, numbers, "fn", json_text_at(row, "function"));
		put(sink, "%" PRIu64, json_count_at(row, "line"));
		put_figures(sink, figures, row);
	}
}
