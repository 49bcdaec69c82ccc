#include "client/report/framework/report.h"

#include "client/report/framework/pass.h"
#include "client/report/framework/progress.h"
#include "client/report/framework/waiting.h"

#include <sys/stat.h>

static struct job job;

struct task {
	const char *file;
	unsigned cores;
	json_t *result;
	GError *error;
};

static void task_run(void *pointer, void *failed)
{
	struct task *task = pointer;

	if (g_atomic_int_get((int *)failed))
		return;
	task->result = pass_run(&job, task->file, task->cores, &task->error);
	if (!task->result)
		g_atomic_int_set((int *)failed, true);
}

static void start_progress(void)
{
	uint64_t total = 0;

	if (!isatty(STDERR_FILENO) || job.analysis->show_meanwhile ||
	    (job.analysis->flags & ANALYSIS_STREAMS && isatty(STDOUT_FILENO) &&
	     !job.analysis->present))
		return;
	FOR_EACH_POINTER (const char, file, job.files) {
		struct stat status;

		if (g_str_equal(file, "-") ? fstat(STDIN_FILENO, &status) : stat(file, &status))
			continue;
		if (!S_ISREG(status.st_mode)) {
			total = 0;
			break;
		}
		total += status.st_size;
	}
	progress_start(total);
}

static void print_warnings(const json_t *result)
{
	FOR_EACH_JSON (warning, json_at(result, "trace.warnings"))
		print_line(stderr, "trace-report: warning: %s: %s",
			   json_text_at(result, "trace.file"), json_string_value(warning));
}

/* The cores go to the files first, and what is left over to the shares of each. */
static json_t *read_files(GError **error)
{
	guint count = job.files->len;
	unsigned at_once = job.analysis->flags & ANALYSIS_STREAMS ? 1 : CLAMP(count, 1, job.cores);
	struct task *tasks = SCOPE_NEW(struct task, count);
	int failed = false;
	GThreadPool *pool =
		at_once > 1 ? g_thread_pool_new(task_run, &failed, at_once, false, NULL) : NULL;
	g_autoptr(json_t) results = json_array();

	start_progress();
	for (guint i = 0; i < count; i++) {
		tasks[i] = (struct task){job.files->pdata[i], .cores = job.cores / MAX(at_once, 1)};
		if (pool)
			g_thread_pool_push(pool, &tasks[i], NULL);
		else
			task_run(&tasks[i], &failed);
	}
	if (pool)
		g_thread_pool_free(pool, false, true);
	progress_clear();
	for (guint i = 0; i < count; i++) {
		print_warnings(tasks[i].result);
		json_array_append_new(results, tasks[i].result);
		if (tasks[i].error && !*error)
			*error = g_steal_pointer(&tasks[i].error);
		g_clear_error(&tasks[i].error);
	}
	return failed ? NULL : g_steal_pointer(&results);
}

static json_t *report_new(const struct analysis *analysis)
{
	return json_pack("{s:s, s:i}", "report", analysis->name, "version", REPORT_VERSION);
}

json_t *report_of_many(const struct analysis *analysis, json_t *results)
{
	json_t *report = report_new(analysis);
	json_t *traces = json_sorted(results, "trace.rank", false, 0);

	for (const char *const *name = analysis->totals; name && *name; name++) {
		uint64_t sum = 0;

		FOR_EACH_JSON (result, traces)
			sum += json_count_at(result, *name);
		json_set_count(report, *name, sum);
	}
	if (analysis->combine)
		analysis->combine(report, traces);
	json_object_set_new(report, "traces", traces);
	return report;
}

static void print_heading(const struct analysis *analysis, const json_t *about)
{
	const char *file = json_text_at(about, "file");
	/* A descriptor's number tells nobody anything. */
	g_autoptr(GString) line = g_string_new(g_str_has_prefix(file, "/dev/fd/") ? "Trace" : file);

	g_string_append_c(line, ':');
	FOR_EACH_JSON (word, json_at(about, "command"))
		if (json_is_string(word) && line->len < 100)
			g_string_append_printf(line, " %.60s%s", json_string_value(word),
					       json_string_length(word) > 60 ? "..." : "");
	print_line(stdout, "%s (pid %" G_GUINT64_FORMAT " on %s, engine %s)", line->str,
		   json_count_at(about, "pid"), json_text_at(about, "host"),
		   json_text_at(about, "engine"));
	if (analysis->flags & ANALYSIS_WHOLE)
		return;
	if (g_str_equal(json_text_at(about, "engine"), "bursts"))
		puts(analysis->scale || analysis->parts
			     ? "This is an estimate for the whole run, from bursts. The intervals "
			       "are of 95%."
			     : "The figures count only what the bursts have recorded.");
	else if (json_is_true(json_at(about, "estimate")))
		puts("This is an estimate: the figures count samples, not every access.");
	else if (!json_is_true(json_at(about, "exact")) &&
		 !g_str_equal(json_text_at(about, "engine"), "faults"))
		puts("The figures count only the accesses that were watched.");
}

static void print_ranks(const struct analysis *analysis, const json_t *report)
{
	g_autoptr(GArray) columns = g_array_new(true, true, sizeof(struct column));
	g_autoptr(json_t) rows = json_copy(json_at(report, "traces"));
	json_t *sums = json_copy((json_t *)report);

	for (const char *const *name = analysis->totals; name && *name; name++)
		g_array_append_vals(columns, &(struct column){*name, *name, COLUMN_COUNT}, 1);
	g_array_append_vals(columns, &(struct column){"file", "trace.file", COLUMN_TEXT}, 1);
	json_object_set_new(sums, "trace",
			    json_pack("{s:s, s:s, s:s}", "rank", "total", "host", "", "file", ""));
	json_array_append_new(rows, sums);
	print_joined(
		stdout, "By rank", rows,
		COLUMNS({"rank", "trace.rank", COLUMN_ID}, {"host", "trace.host", COLUMN_TEXT}),
		(const struct column *)columns->data);
}

static void print_many(const struct analysis *analysis, const json_t *report)
{
	bool estimate = false;

	FOR_EACH_JSON (result, json_at(report, "traces")) {
		estimate |= json_is_true(json_at(result, "trace.estimate"));
		if (analysis->combine)
			continue;
		if (result_index)
			putchar('\n');
		print_heading(analysis, json_at(result, "trace"));
		waiting_print(result, stdout);
		analysis->print(result, stdout);
	}
	if (analysis->combine) {
		printf("%zu traces%s\n", json_array_size(json_at(report, "traces")),
		       estimate ? ". This is an estimate: some hold only samples or bursts." : "");
		analysis->print(report, stdout);
	}
	print_ranks(analysis, report);
}

bool report_emit(const struct analysis *analysis, const json_t *report, bool json, int *status,
		 GError **error)
{
	const json_t *traces = json_at(report, "traces");

	if (analysis->status && !traces)
		*status = analysis->status(report);
	for (size_t i = 0; analysis->status && i < json_array_size(traces); i++)
		*status = MAX(*status, analysis->status(json_array_get(traces, i)));
	if (analysis->flags & ANALYSIS_STREAMS || (analysis->present && !json))
		return !analysis->present || analysis->present(report, error);
	if (json) {
		/* One line from each rank, since launchers mix the ranks' output line by line. */
		print_json(stdout, report,
			   (json_at(report, "part") ? JSON_COMPACT : JSON_INDENT(1)) |
				   JSON_REAL_PRECISION(10));
	} else if (traces) {
		print_many(analysis, report);
	} else {
		if (!analysis->compare)
			print_heading(analysis, json_at(report, "trace"));
		waiting_print(report, stdout);
		analysis->print(report, stdout);
	}
	return true;
}

static bool run_job(int *status, GError **error)
{
	g_autoptr(json_t) report = NULL;
	bool streams = job.analysis->flags & ANALYSIS_STREAMS;

	/* Now, and not after hours on the files before it. */
	FOR_EACH_POINTER (const char, file, job.files)
		if (!g_str_equal(file, "-") && access(file, R_OK))
			return fail_errno(error, "cannot open %s", file);
	if (!output_redirect(job.output, error) || (streams && !output_begin(job.output, error)))
		return false;
	if (job.analysis->flags & ANALYSIS_DOCUMENT && !settings.json && isatty(STDOUT_FILENO))
		return fail(error, ERROR_USAGE, "name a file to write with -o");

	g_autoptr(json_t) results = read_files(error);

	if (!results || (!streams && !output_begin(job.output, error)))
		return false;
	if (job.analysis->compare) {
		report = report_new(job.analysis);
		json_object_update_new(report, job.analysis->compare(json_array_get(results, 0),
								     json_array_get(results, 1)));
	} else if (job.many) {
		report = report_of_many(job.analysis, results);
	} else {
		report = report_new(job.analysis);
		json_object_update(report, json_array_get(results, 0));
	}
	if (job.ranks)
		json_object_set_new(report, "part",
				    json_pack("{s:i, s:i}", "rank", job.rank, "ranks", job.ranks));
	return report_emit(job.analysis, report, settings.json, status, error);
}

bool report_run(struct analysis *analysis, int argc, char **argv, int *status, GError **error)
{
	if (analysis->run)
		return analysis->run(argc, argv, status, error);
	return job_parse(&job, analysis, argc, argv, error) && run_job(status, error);
}
