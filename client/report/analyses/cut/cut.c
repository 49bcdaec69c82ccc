/* Chooses the part of a trace to keep, and which chunks need not be decoded to find it. */
#include "client/report/analyses/cut/copy.h"
#include "client/report/framework/job.h"
#include "proto/events.h"
#include "proto/reader.h"

#include <sys/stat.h>

struct cut {
	struct job job;
	struct trace *trace;
	struct copy *copy;
	/* Count the instructions of the chosen threads and windows, in merged order. */
	uint64_t from, to, position;
	uint64_t start_time;	   /* chunks that end before it were counted from the index */
	struct dense last_windows; /* by thread */
	bool is_past_end;
};

static char *skip_option, *count_option;

static bool selects_thread(const struct cut *cut, const struct chunk_summary *chunk)
{
	const GArray *windows = cut->job.windows;
	const struct tracerd_batch batch = {
		.tid = chunk->tid,
		.thread = chunk->thread,
		.window = windows->len ? g_array_index(windows, uint64_t, 0) : 0,
	};

	return job_selects(&cut->job, &batch);
}

static bool selects_a_window(const struct cut *cut, uint64_t first, uint64_t last)
{
	FOR_EACH (const uint64_t, window, cut->job.windows)
		if (*window >= MIN(first, last) && *window <= MAX(first, last))
			return true;
	return !cut->job.windows->len;
}

static bool needs_chunk(void *context, const struct chunk_summary *chunk)
{
	struct cut *cut = context;
	uint64_t *window = DENSE_AT(&cut->last_windows, uint64_t, chunk->thread);
	uint64_t window_before = *window;

	*window = chunk->last_window;
	return chunk->last_time >= cut->start_time && selects_thread(cut, chunk) &&
	       selects_a_window(cut, window_before, chunk->last_window);
}

/*
 * Finds a time before which fewer than `from` instructions can have run. Chunks that end by then
 * are only counted. The index cannot tell how many instructions a window has.
 */
static void seek(struct cut *cut)
{
	size_t count = 0;
	const struct chunk_summary *index = cut->from && !cut->job.windows->len
						    ? reader_index(cut->trace->reader, &count)
						    : NULL;
	g_autoptr(GArray) chunks = g_array_new(false, false, sizeof(*index));
	uint64_t most = 0;

	for (size_t i = 0; index && i < count; i++)
		if (selects_thread(cut, &index[i]))
			g_array_append_val(chunks, index[i]);
	SORT_BY(chunks, struct chunk_summary, first_time);
	FOR_EACH (const struct chunk_summary, chunk, chunks) {
		if (most >= cut->from)
			break;
		cut->start_time = chunk->first_time;
		most += chunk->instructions;
	}
	FOR_EACH (const struct chunk_summary, chunk, chunks)
		if (chunk->last_time < cut->start_time)
			cut->position += chunk->instructions;
}

static void take_run(struct cut *cut, const struct tracerd_batch *batch,
		     const struct tracerd_record *run)
{
	uint64_t end = cut->position + run->size;
	uint64_t first = MAX(cut->position, cut->from), last = MIN(end, cut->to);

	if (first < last)
		copy_run(cut->copy, batch, run, first - cut->position, last - first);
	cut->is_past_end = end > cut->to;
	cut->position = end;
}

/* An event goes with the instruction before it, unless it announces the next. */
static bool is_in_range(const struct cut *cut, const struct tracerd_record *event)
{
	if (event_kind(event->kind)->announces)
		return cut->position >= cut->from && cut->position < cut->to;
	return cut->position > cut->from || !cut->from;
}

static void take_batch(struct cut *cut, const struct tracerd_batch *batch)
{
	bool is_selected = job_selects(&cut->job, batch);

	for (size_t i = 0; i < batch->count && !cut->is_past_end; i++) {
		const struct tracerd_record *record = &batch->records[i];

		if (record->kind == TRACERD_BLOCK) {
			if (is_selected)
				take_run(cut, batch, record);
		} else if (is_selected && is_in_range(cut, record)) {
			copy_event(cut->copy, batch, record);
		} else {
			copy_pass_over(cut->copy, batch, record);
		}
	}
}

static bool parse_range(struct cut *cut, GError **error)
{
	uint64_t count = UINT64_MAX;

	if (!option_number("--skip-instrs", skip_option, parse_count, &cut->from, error) ||
	    !option_number("--max-instrs", count_option, parse_count, &count, error))
		return false;
	if (!count)
		return fail(error, ERROR_USAGE, "--max-instrs must be at least 1");
	cut->to = cut->from + MIN(count, UINT64_MAX - cut->from);
	return true;
}

static bool is_to_stdout(const struct cut *cut)
{
	return g_str_equal(cut->job.output, "-");
}

static int open_output(const struct cut *cut, GError **error)
{
	if (!is_to_stdout(cut))
		return output_open(cut->job.output, error);
	if (!isatty(STDOUT_FILENO))
		return dup(STDOUT_FILENO);
	fail(error, ERROR_USAGE, "stdout is a terminal; name a file with -o");
	return -1;
}

static bool copy_part(struct cut *cut, struct writer_totals *totals, GError **error)
{
	seek(cut);
	reader_set_filter(cut->trace->reader, needs_chunk, cut);
	while (!cut->is_past_end && !copy_failed(cut->copy)) {
		const struct tracerd_batch *batch;

		if (!trace_next(cut->trace, &batch, error))
			return false;
		if (!batch)
			break;
		take_batch(cut, batch);
	}
	if (cut->trace->damage)
		print_line(stderr, "trace-report: %s: %s", cut->trace->name, cut->trace->damage);
	if (!copy_finish(cut->copy, totals, error))
		return false;
	if (totals->threads)
		return true;
	if (!cut->position)
		return fail(error, ERROR_FAILED,
			    "%s has no such thread or window; 'trace-report counts' lists them",
			    cut->trace->name);
	return fail(error, ERROR_FAILED,
		    "%s: --skip-instrs leaves nothing of its %" G_GUINT64_FORMAT " instructions",
		    cut->trace->name, cut->position);
}

static void print_summary(const struct cut *cut, const struct writer_totals *totals)
{
	g_autoptr(json_t) result =
		json_pack("{s:s, s:o}", "report", "cut", "file", json_text(cut->job.output));
	FILE *out = settings.json && !is_to_stdout(cut) ? stdout : stderr;

	json_set_count(result, "instructions", totals->instructions);
	json_set_count(result, "threads", totals->threads);
	json_set_count(result, "bytes", totals->bytes);
	if (settings.json)
		print_json(out, result, JSON_INDENT(1));
	else if (!is_to_stdout(cut))
		print_line(out, "%s: %s instructions, %s", cut->job.output,
			   count_text(totals->instructions), size_text(totals->bytes));
}

static bool cut_trace(struct cut *cut, GError **error)
{
	const struct tracerd_options options = {
		.size = sizeof(options),
		.want = TRACERD_WANT_BLOCKS | WANT_RUNS | TRACERD_WANT_EVENTS | TRACERD_WANT_LAYOUT,
	};
	struct writer_totals totals;
	struct stat status;

	if (!cut->job.output)
		return fail(error, ERROR_USAGE, "name the new trace with -o FILE");
	cut->trace = trace_open(cut->job.files->pdata[0], &options, error);

	AUTO_CLOSE int fd = cut->trace ? open_output(cut, error) : -1;

	if (fd < 0)
		return false;
	cut->copy = copy_new(cut->trace, fd);

	bool ok = copy_part(cut, &totals, error);

	g_clear_pointer(&cut->copy, copy_close);
	if (ok)
		print_summary(cut, &totals);
	else if (!is_to_stdout(cut) && !lstat(cut->job.output, &status) && S_ISREG(status.st_mode))
		unlink(cut->job.output);
	return ok;
}

extern struct analysis cut_analysis;

static bool run(int argc, char **argv, G_GNUC_UNUSED int *status, GError **error)
{
	struct cut cut = {0};
	bool ok = job_parse(&cut.job, &cut_analysis, argc, argv, error) &&
		  parse_range(&cut, error) && cut_trace(&cut, error);

	trace_close(cut.trace);
	g_clear_pointer(&skip_option, g_free);
	g_clear_pointer(&count_option, g_free);
	return ok;
}

struct analysis cut_analysis = {
	.name = "cut",
	.summary = "Write some threads, windows or instructions as a new trace",
	.flags = ANALYSIS_ONE_FILE | ANALYSIS_STREAMS,
	.options =
		(const GOptionEntry[]){
			{"skip-instrs", 0, 0, G_OPTION_ARG_STRING, &skip_option,
			 "Leave out the first N instructions", "N"},
			{"max-instrs", 0, 0, G_OPTION_ARG_STRING, &count_option,
			 "Keep at most N instructions", "N"},
			{0},
		},
	.run = run,
};
