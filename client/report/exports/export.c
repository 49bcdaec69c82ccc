#include "client/report/analyses/locality/locality.h"
#include "client/report/exports/files.h"
#include "client/report/exports/profile.h"

static const struct format *const formats[] = {&drmemtrace_format, &champsim_format, &lackey_format,
					       &din_format};

static char *format_option, *path_option, *skip_option, *count_option;
static gboolean expand_rep, compress;

static const struct format *format;
static uint64_t skip, count = UINT64_MAX;

static const GOptionEntry options[] = {
	{"format", 'f', 0, G_OPTION_ARG_STRING, &format_option,
	 "drmemtrace, champsim, lackey, din, callgrind or pprof", "FORMAT"},
	{"output", 'o', 0, G_OPTION_ARG_FILENAME, &path_option,
	 "A directory for drmemtrace, else a file; with %t, one for each thread", "PATH"},
	{"skip-instrs", 0, 0, G_OPTION_ARG_STRING, &skip_option,
	 "Leave out the first N instructions", "N"},
	{"max-instrs", 0, 0, G_OPTION_ARG_STRING, &count_option, "Stop after N instructions", "N"},
	{"expand-rep", 0, 0, G_OPTION_ARG_NONE, &expand_rep,
	 "Write rep string instructions element by element", NULL},
	{"compress", 'z', 0, G_OPTION_ARG_NONE, &compress,
	 "Compress a drmemtrace directory's files", NULL},
	{0},
};

static const char *path(void)
{
	return path_option ? path_option : "-";
}

static bool is_format(const char *name)
{
	return format_option && !g_ascii_strcasecmp(g_strstrip(format_option), name);
}

static bool present_profile(const json_t *report, GError **error)
{
	struct sink *sink = sink_open(path(), error);

	if (sink)
		(is_format("pprof") ? pprof_write : callgrind_write)(sink, report);
	return sink && sink_close(sink, error);
}

/* A profile has no records, only what the locality analysis makes of them. */
static bool become_profile(struct analysis *self, GError **error)
{
	if (skip_option || count_option || expand_rep || compress || settings.json)
		return fail(error, ERROR_USAGE,
			    "a profile takes none of --skip-instrs, --max-instrs, --expand-rep, "
			    "--compress and --json; --from and --to choose a part");
	if (is_format("pprof") &&
	    (!path_option || (g_str_equal(path(), "-") && isatty(STDOUT_FILENO))))
		return fail(error, ERROR_USAGE,
			    "pprof is binary; give -o PATH, or -o - into a pipe");
	*self = locality_analysis;
	self->name = "export";
	self->flags |= ANALYSIS_NARROWS;
	self->present = present_profile;
	return true;
}

static bool configure(struct analysis *self, GError **error)
{
	if (is_format("callgrind") || is_format("pprof"))
		return become_profile(self, error);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (is_format(formats[i]->name))
			format = formats[i];
	if (!format)
		return fail(
			error, ERROR_USAGE,
			"--format must be drmemtrace, champsim, lackey, din, callgrind or pprof");
	if (format->binary && (!path_option || (g_str_equal(path(), "-") && isatty(STDOUT_FILENO))))
		return fail(error, ERROR_USAGE, "%s is binary; give -o PATH, or -o - into a pipe",
			    format->name);
	return option_number("--skip-instrs", skip_option, parse_count, &skip, error) &&
	       option_number("--max-instrs", count_option, parse_count, &count, error);
}

/* An indirect call through memory has two. */
#define BRANCH_ACCESSES 8

struct thread {
	struct thread_output output;
	bool begun;
	/* A branch waits here until the thread shows where it went. */
	struct step held;
	struct tracerd_record held_accesses[BRANCH_ACCESSES];
};

struct exporter {
	struct trace *trace;
	struct files files;
	struct dense threads; /* struct thread * */
	struct dense by_instruction;
	struct export_totals totals;
	uint64_t position; /* instructions so far, the skipped ones too */
};

static void release(struct thread *thread, uint64_t next_pc)
{
	if (!thread->held.instruction)
		return;
	thread->held.next_pc = next_pc;
	format->step(&thread->output, &thread->held);
	thread->held.instruction = NULL;
}

static bool end_thread(struct exporter *exporter, struct thread *thread, GError **error)
{
	if (!thread || !thread->output.sink)
		return true;
	release(thread, 0);
	if (format->end)
		format->end(&thread->output);
	return files_disconnect(&exporter->files, &thread->output, error);
}

/* Also after a failure, so that a compressed file is not left cut short. */
static bool close_files(struct exporter *exporter, GError **error)
{
	bool ok = true;

	FOR_EACH_ITEM (struct thread *, thread, exporter->threads.items, exporter->threads.count)
		ok &= end_thread(exporter, *thread, ok ? error : NULL);
	return files_close(&exporter->files, ok ? error : NULL) && ok;
}

static void *start(struct trace *trace, GError **error)
{
	struct exporter *exporter = SCOPE_NEW(struct exporter, 1);

	exporter->trace = trace;
	return files_open(&exporter->files, format, path(), compress ? ".gz" : "", trace, error)
		       ? exporter
		       : NULL;
}

static struct thread *thread_of(struct exporter *exporter, const struct tracerd_batch *batch)
{
	struct thread **thread = DENSE_AT(&exporter->threads, struct thread *, batch->thread);

	if (!*thread) {
		*thread = SCOPE_NEW(struct thread, 1);
		(*thread)->output =
			(struct thread_output){.trace = exporter->trace,
					       .totals = &exporter->totals,
					       .by_instruction = &exporter->by_instruction,
					       .pid = batch->pid,
					       .tid = batch->tid,
					       .expand_rep = expand_rep};
	}
	(*thread)->output.window = batch->window;
	return *thread;
}

static bool begin_thread(struct exporter *exporter, struct thread *thread, const struct step *first,
			 GError **error)
{
	thread->begun = true;
	if (!files_connect(&exporter->files, &thread->output, error))
		return false;
	if (thread->output.sink && format->begin)
		format->begin(&thread->output, first);
	return true;
}

static inline bool take_step(struct exporter *exporter, struct thread *thread,
			     const struct step *step, GError **error)
{
	enum tracerd_branch branch = step->instruction->branch;

	release(thread, step->instruction->pc);
	if (thread->begun && !thread->output.sink)
		return true;
	if (exporter->position++ < skip)
		return true;
	if (exporter->totals.instructions == count) {
		exporter->trace->done = true;
		return true;
	}
	if (G_UNLIKELY(!thread->begun) && !begin_thread(exporter, thread, step, error))
		return false;
	if (!thread->output.sink)
		return true;
	exporter->totals.instructions++;
	exporter->totals.accesses += step->count;
	if (format->needs_next_pc && branch && branch != TRACERD_BRANCH_SYSCALL) {
		thread->held = *step;
		thread->held.count = MIN(step->count, BRANCH_ACCESSES);
		thread->held.accesses = thread->held_accesses;
		for (size_t i = 0; i < thread->held.count; i++)
			thread->held_accesses[i] = step->accesses[i];
	} else {
		format->step(&thread->output, step);
	}
	return true;
}

static bool take_event(struct exporter *exporter, struct thread *thread,
		       const struct tracerd_batch *batch, const struct tracerd_record *record,
		       GError **error)
{
	const uint64_t *fields = record->event->fields;

	if (record->kind == TRACERD_THREAD_END)
		return end_thread(exporter, thread, error);
	if (record->kind == TRACERD_SIGNAL)
		release(thread, fields[2]);
	else if (record->kind == TRACERD_RSEQ_ABORT)
		release(thread, fields[0]);
	else if (record->kind == TRACERD_WINDOW_START || record->kind == TRACERD_WINDOW_END ||
		 (record->kind == TRACERD_LOSS && fields[0] == TRACERD_LOSS_UNTRACED_CODE))
		release(thread, 0);
	if (thread->output.sink && format->event)
		format->event(&thread->output, batch, record);
	return true;
}

static bool take_batch(struct exporter *exporter, const struct tracerd_batch *batch, GError **error)
{
	struct thread *thread = thread_of(exporter, batch);
	const struct tracerd_record *end = batch->records + batch->count;

	for (const struct tracerd_record *record = batch->records;
	     record < end && !exporter->trace->done; record++) {
		if (record->kind == TRACERD_INSTR) {
			struct step step = {record->instruction, record + 1, .time = batch->time,
					    .cpu = batch->cpu};

			for (; record + 1 < end && record_is_access(record + 1); record++)
				step.count++;
			if (!take_step(exporter, thread, &step, error))
				return false;
		} else if (record_is_event(record) &&
			   !take_event(exporter, thread, batch, record, error)) {
			return false;
		}
	}

	const struct sink *sink = thread->output.sink;

	return !sink || !sink->error || fail(error, ERROR_FAILED, "%s", sink->error->message);
}

static bool consume(void *state, const struct tracerd_batch *batch, GError **error)
{
	bool ok = take_batch(state, batch, error);

	if (!ok)
		close_files(state, NULL);
	return ok;
}

/* A thread whose records are left out went on somewhere else. */
static void skip_batch(void *state, const struct tracerd_batch *batch)
{
	struct exporter *exporter = state;
	struct thread *thread = *DENSE_AT(&exporter->threads, struct thread *, batch->thread);

	if (thread)
		release(thread, 0);
}

static json_t *finish(void *state, GError **error)
{
	struct exporter *exporter = state;
	const struct export_totals *totals = &exporter->totals;

	if (!close_files(exporter, error))
		return NULL;
	if (exporter->files.left_out)
		trace_warn(exporter->trace,
			   "a %s file holds one thread, so %u more were left out; choose one with "
			   "--thread, or put %%t in the name for a file each",
			   format->name, exporter->files.left_out);
	if (skip && !totals->instructions)
		trace_warn(exporter->trace,
			   "--skip-instrs passes all of its %" PRIu64 " instructions",
			   exporter->position);

	json_t *result =
		json_pack("{s:s, s:o}", "format", format->name, "output", json_text(path()));

	json_set_count(result, "threads", exporter->files.threads);
	json_set_count(result, "threads_left_out", exporter->files.left_out);
	json_set_count(result, "instructions", totals->instructions);
	json_set_count(result, "accesses", totals->accesses);
	json_set_count(result, "did_not_fit", totals->did_not_fit);
	json_set_count(result, "shortened", totals->shortened);
	json_set_count(result, "no_equivalent", totals->no_equivalent);
	json_set_count(result, "split", totals->split);
	return result;
}

static bool present(const json_t *report, G_GNUC_UNUSED GError **error)
{
	static const struct {
		const char *member, *words;
	} remarks[] = {
		{"did_not_fit", "accesses did not fit the 4 read and 2 write slots"},
		{"shortened", "accesses longer than a cache line kept only their first address"},
		{"no_equivalent", "prefetches or flushes were left out: the format has none"},
		{"split", "long accesses were written in pieces"},
	};
	bool to_stdout = g_str_equal(path(), "-");

	if (settings.json) {
		print_json(to_stdout ? stderr : stdout, report, JSON_INDENT(1));
		return true;
	}
	if (!to_stdout)
		print_line(stderr,
			   "trace-report: wrote %s (threads: %" PRIu64 ", instructions: %" PRIu64
			   ", accesses: %" PRIu64 ")",
			   path(), json_count_at(report, "threads"),
			   json_count_at(report, "instructions"),
			   json_count_at(report, "accesses"));
	for (size_t i = 0; i < G_N_ELEMENTS(remarks); i++)
		if (json_count_at(report, remarks[i].member) || (!i && format == &champsim_format))
			print_line(stderr, "trace-report: %" PRIu64 " %s",
				   json_count_at(report, remarks[i].member), remarks[i].words);
	return true;
}

struct analysis export_analysis = {
	.name = "export",
	.summary = "Write the trace for a simulator, or its costs for KCachegrind or pprof",
	.flags = ANALYSIS_STREAMS | ANALYSIS_ONE_FILE,
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_INSTRUCTIONS | TRACERD_WANT_ACCESSES | TRACERD_WANT_EVENTS,
	.order = TRACERD_ORDER_MERGED,
	.start = start,
	.consume = consume,
	.skip = skip_batch,
	.finish = finish,
	.present = present,
};
