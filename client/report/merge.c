/* Combines the JSON reports that ranks, or separate runs, made of different traces. */
#include "client/report/framework/job.h"
#include "client/report/framework/report.h"
#include "client/report/subcommands.h"

struct merge {
	const struct analysis *analysis;
	json_t *results;
	GHashTable *traces; /* what tells each trace apart */
	GHashTable *parts;  /* the ranks that have reported */
	uint64_t ranks;
};

static bool add_result(struct merge *merge, json_t *result, GError **error)
{
	g_autoptr(json_t) about = json_copy(json_at(result, "trace"));

	if (!json_is_object(about))
		return fail(error, ERROR_FAILED, "a result does not say which trace it is of");
	json_object_del(about, "warnings");
	if (!g_hash_table_add(merge->traces, json_dumps(about, JSON_SORT_KEYS)))
		return fail(error, ERROR_FAILED, "%s would be counted twice",
			    json_text_at(about, "file"));
	json_object_del(result, "report");
	json_object_del(result, "version");
	json_array_append(merge->results, result);
	return true;
}

static bool add_report(struct merge *merge, json_t *report, GError **error)
{
	const struct analysis *analysis = analysis_find(json_text_at(report, "report"));

	if (json_count_at(report, "version") > REPORT_VERSION)
		return fail(error, ERROR_FAILED, "it is from a newer trace-report");
	if (!analysis || !(analysis->print || analysis->parts))
		return fail(error, ERROR_FAILED, "it is not the output of trace-report --json");
	if (merge->analysis && merge->analysis != analysis)
		return fail(error, ERROR_FAILED, "a %s report cannot be merged with a %s report",
			    analysis->name, merge->analysis->name);
	merge->analysis = analysis;
	if (json_at(report, "part")) {
		merge->ranks = MAX(merge->ranks, json_count_at(report, "part.ranks"));
		g_hash_table_add(merge->parts,
				 GSIZE_TO_POINTER(json_count_at(report, "part.rank")));
	}
	if (!json_at(report, "traces"))
		return add_result(merge, report, error);
	FOR_EACH_JSON (result, json_at(report, "traces"))
		if (!add_result(merge, result, error))
			return false;
	return true;
}

/* Skips spaces and byte-order marks, and tells whether anything follows. */
static bool has_more(FILE *file)
{
	int next = 0;

	do
		next = getc(file);
	while (g_ascii_isspace(next) || next == 0xef || next == 0xbb || next == 0xbf);
	return ungetc(next, file) != EOF;
}

/* A file may hold several reports, as when all ranks print to one. */
static bool add_file(struct merge *merge, const char *name, GError **error)
{
	g_autoptr(FILE) file =
		g_str_equal(name, "-") ? fdopen(dup(STDIN_FILENO), "r") : fopen(name, "re");

	if (!file)
		return fail_errno(error, "cannot open %s", name);
	if (!has_more(file))
		return ferror(file) ? fail_errno(error, "cannot read %s", name)
				    : fail(error, ERROR_FAILED, "%s is empty", name);
	do {
		json_error_t cause;
		g_autoptr(json_t) report = json_loadf(file, JSON_DISABLE_EOF_CHECK, &cause);

		if (!report)
			return fail(error, ERROR_FAILED,
				    "%s is not the output of trace-report --json: %s", name,
				    cause.text);
		if (!add_report(merge, report, error)) {
			g_prefix_error(error, "%s: ", name);
			return false;
		}
	} while (has_more(file));
	return true;
}

static bool merge_run(int argc, char **argv, int *status, GError **error)
{
	g_autoptr(GOptionContext) context = g_option_context_new("REPORT.json...");
	g_auto(GStrv) files = NULL;
	g_autofree char *output = NULL;
	const GOptionEntry options[] = {
		{"json", 0, 0, G_OPTION_ARG_NONE, &settings.json, "Print JSON", NULL},
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write to this file", "FILE"},
		{0},
	};
	g_autoptr(json_t) results = json_array();
	g_autoptr(GHashTable) traces = g_hash_table_new_full(g_str_hash, g_str_equal, free, NULL);
	g_autoptr(GHashTable) parts = g_hash_table_new(NULL, NULL);
	struct merge merge = {.results = results, .traces = traces, .parts = parts};

	g_option_context_set_summary(context, analysis_find(argv[0])->summary);
	g_option_context_add_main_entries(context, options, NULL);
	if (!options_parse(context, argc, argv, &files, error))
		return false;
	for (char **file = files; *file; file++)
		if (!add_file(&merge, *file, error))
			return false;
	if (!merge.analysis)
		return fail(error, ERROR_USAGE, "there is nothing to merge");
	if (g_hash_table_size(parts) < merge.ranks)
		print_line(stderr,
			   "trace-report: warning: only %u of %" G_GUINT64_FORMAT
			   " ranks' reports are here",
			   g_hash_table_size(parts), merge.ranks);

	g_autoptr(json_t) report = report_of_many(merge.analysis, results);

	return output_redirect(output, error) && output_begin(output, error) &&
	       report_emit(merge.analysis, report, settings.json || !merge.analysis->print, status,
			   error);
}

struct analysis merge_analysis = {
	.name = "merge",
	.summary = "Combine JSON reports on different traces",
	.run = merge_run,
};
