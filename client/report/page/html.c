/* Cuts a report down to what a page can hold, and writes the page around it. */
#include "client/report/page/html.h"

#include "client/report/analyses/locality/locality.h"
#include "client/report/analyses/phases/phases.h"
#include "client/report/analyses/summary/ranking.h"

#define DEFAULT_ROWS 100
/* With the scripts, the page stays under 10 MB. */
#define LARGEST_REPORT 9000000
#define MATRIX_SIDE 256
#define MOST_ROWS 2048
#define MOST_INNER_ROWS 8
#define LONGEST_TEXT 1024

extern struct analysis cache_analysis, counts_analysis, reuse_analysis;

static gboolean no_source, arguments;
static int rows = DEFAULT_ROWS;

static const GOptionEntry options[] = {
	{"arguments", 0, 0, G_OPTION_ARG_NONE, &arguments,
	 "Put the command's arguments in the page", NULL},
	{"no-source", 0, 0, G_OPTION_ARG_NONE, &no_source, "Put no source text in the page", NULL},
	{"top", 0, 0, G_OPTION_ARG_INT, &rows, "Rows in each table (default: 100)", "N"},
	OPTION_TOPOLOGY,
	{0},
};

static bool configure(G_GNUC_UNUSED struct analysis *self, G_GNUC_UNUSED GError **error)
{
	/* Rows that no page can hold would only cost memory. */
	settings.top = !settings.json && (!rows || rows > MOST_ROWS) ? MOST_ROWS : rows;
	locality_rows = settings.top ? MOST_ROWS : 0;
	return true;
}

static void conclude(json_t *result)
{
	json_object_set_new(result, "summary", rank_findings(result));
}

/* Replaces the pairs and the matrix by one of at most MATRIX_SIDE groups of threads. */
static void group_threads(json_t *sharing)
{
	size_t threads = json_array_size(json_at(sharing, "threads"));
	size_t group = MAX((threads + MATRIX_SIDE - 1) / MATRIX_SIDE, 1);
	size_t side = (threads + group - 1) / group;
	g_autofree uint64_t *cells = memory_zeroed(side * side, sizeof(uint64_t), "the matrix");
	json_t *matrix = json_array();

	FOR_EACH_JSON (pair, json_at(sharing, "pairs")) {
		size_t a = json_integer_value(json_array_get(pair, 0)) / group;
		size_t b = json_integer_value(json_array_get(pair, 1)) / group;

		cells[a * side + b] += json_integer_value(json_array_get(pair, 2));
		cells[b * side + a] = cells[a * side + b];
	}
	for (size_t row = 0; row < side; row++)
		json_array_append_new(matrix, json_counts(cells + row * side, side));
	json_object_set_new(sharing, "matrix", matrix);
	json_set_count(sharing, "threads_per_row", group);
	json_set_count(sharing, "thread_count", threads);
}

static void drop_unused(json_t *report)
{
	static const char *const unused[][2] = {
		{"sharing", "pairs"}, {"sharing", "intervals"}, {"sharing", "threads"},
		{"numa", "topology"}, {"counts", "windows"},	{"reuse", "histogram"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(unused); i++)
		json_object_del(json_at(report, unused[i][0]), unused[i][1]);
	FOR_EACH_JSON (node, json_at(report, "numa.nodes"))
		json_object_del(node, "distances");
}

/* They can hold secrets. A program that sets its own title may have them all in its first word. */
static void drop_arguments(json_t *trace)
{
	const char *first = json_string_value(json_array_get(json_at(trace, "command"), 0));

	if (first)
		json_object_set_new(trace, "command",
				    json_pack("[s%]", first, strcspn(first, " ")));
}

/* Arrays that charts are drawn from have a bounded length, and are useless in part. */
static bool is_chart(const char *key)
{
	return g_strv_contains((const char *const[]){"rows", "matrix", "nodes", "curve", "sizes",
						     "findings", "accesses", "phases", NULL},
			       key);
}

/* Tables lose their last rows, and texts their ends. */
static void shorten(json_t *json, const char *key, size_t most_rows, size_t longest)
{
	bool table = !is_chart(key) && !json_is_number(json_array_get(json, 0));
	json_t *member;

	if (json_string_length(json) > longest && !g_str_equal(key, "file")) {
		g_autofree char *start = g_utf8_make_valid(json_string_value(json), longest);
		g_autofree char *text = g_strconcat(start, "…", NULL);

		json_string_set(json, text);
	}
	while (table && json_array_size(json) > most_rows)
		json_array_remove(json, json_array_size(json) - 1);
	FOR_EACH_JSON (element, json)
		shorten(element, key, MIN(most_rows, MOST_INNER_ROWS), longest);
	json_object_foreach (json, key, member)
		shorten(member, key, most_rows, longest);
}

/* With no "<" in it, the text cannot end its script element or open a comment. */
static char *encode(const json_t *report)
{
	g_autofree char *text = json_dumps(report, JSON_COMPACT | JSON_REAL_PRECISION(6));
	g_auto(GStrv) pieces = g_strsplit(text, "<", -1);

	return g_strjoinv("\\u003c", pieces);
}

static bool present(const json_t *whole, GError **error)
{
	g_autoptr(json_t) report = json_deep_copy(whole);

	if (!json_at(report, "sharing.refused"))
		group_threads(json_at(report, "sharing"));
	drop_unused(report);
	if (!arguments)
		drop_arguments(json_at(report, "trace"));
	for (size_t most_rows = MOST_ROWS; most_rows; most_rows /= 2) {
		json_object_del(report, "sources");
		shorten(report, "", most_rows, CLAMP(16 * most_rows, 128, LONGEST_TEXT));
		json_object_set_new(report, "sources",
				    no_source ? json_object() : excerpts_collect(report));

		g_autofree char *text = encode(report);

		if (strlen(text) <= LARGEST_REPORT) {
			printf("%s%s%s", page_before_report, text, page_after_report);
			return true;
		}
	}
	return fail(error, ERROR_REFUSED, "the report does not fit in a page of 10 MB");
}

struct analysis html_analysis = {
	.name = "html",
	.summary = "The summary and the analyses behind it, on one page to explore",
	.flags = ANALYSIS_ONE_FILE | ANALYSIS_DOCUMENT | ANALYSIS_WORK | ANALYSIS_NARROWS,
	.options = options,
	.configure = configure,
	/* The slowest first. */
	.parts = (struct analysis *const[]){&locality_analysis, &numa_analysis, &reuse_analysis,
					    &cache_analysis, &address_map_analysis,
					    &sharing_analysis, &phases_analysis, &counts_analysis,
					    NULL},
	.conclude = conclude,
	.present = present,
};
