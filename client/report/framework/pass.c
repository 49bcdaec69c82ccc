#include "client/report/framework/pass.h"

#include "client/model/events.h"
#include "client/model/history/history.h"
#include "client/report/framework/estimator.h"
#include "client/report/framework/progress.h"
#include "client/report/framework/waiting.h"

#include <sys/stat.h>

/* Every reader decodes all definitions, which for a small share costs more than it saves. */
#define LEAST_SHARE_BYTES (256 << 10)
#define SHOWING_INTERVAL_US 500000
#define SHOWING_REST_FACTOR 10

struct part {
	const struct analysis *analysis;
	void *state; /* NULL if it refused the trace */
	const char *refusal;
	struct estimate *estimate; /* NULL unless it is scaled */
};

/* A reader, and the analyses that it feeds. */
struct share {
	const struct job *job;
	const char *file;
	struct tracerd_options options;
	struct trace *trace;
	GArray *parts;
	struct waiting *waiting;     /* NULL if no part leaves it out */
	struct estimator *estimator; /* NULL if none is scaled */
	int64_t next_showing_us;
	unsigned count; /* of such readers */
	unsigned cores;
	bool matched;	/* some batch passed the filters */
	json_t *result; /* of its parts, if the analysis has any */
	GError *error;
};

#define FIRST_STATE(share) (g_array_index((share)->parts, struct part, 0).state)

static bool leaves_out_waiting(const struct analysis *analysis)
{
	return analysis->flags & ANALYSIS_WORK && !settings.keep_waiting;
}

static void share_add(struct share *share, const struct analysis *analysis)
{
	struct part part = {.analysis = analysis};
	uint32_t *want = &share->options.want;

	g_array_append_val(share->parts, part);
	*want |= analysis->want | (leaves_out_waiting(analysis) ? WAITING_WANTS : 0);
	if (analysis->flags & ANALYSIS_OBJECTS)
		*want |= TRACERD_WANT_EVENTS;
	if (*want & TRACERD_WANT_INSTRUCTIONS)
		*want &= ~TRACERD_WANT_BLOCKS;
	if (*want & TRACERD_WANT_ACCESSES)
		*want &= ~TRACERD_WANT_VARYING_ACCESSES;
	if (analysis->order == TRACERD_ORDER_MERGED || analysis->flags & ANALYSIS_OBJECTS)
		share->options.order = TRACERD_ORDER_MERGED;
}

/* It takes a share of the chunks, or else of the parts. */
static struct share *share_new(const struct job *job, const char *file, unsigned index,
			       unsigned count, unsigned cores)
{
	struct share *share = g_new0(struct share, 1);

	share->job = job;
	share->file = file;
	share->parts = g_array_new(false, false, sizeof(struct part));
	share->count = count;
	share->cores = MAX(cores / count, 1);
	share->options = (struct tracerd_options){.size = sizeof(share->options),
						  .order = TRACERD_ORDER_PER_THREAD};
	if (!job->analysis->parts) {
		share->options.share = index;
		share->options.shares = count;
		share_add(share, job->analysis);
	}
	for (unsigned i = 0; job->analysis->parts && job->analysis->parts[i]; i++)
		if (i % count == index)
			share_add(share, job->analysis->parts[i]);
	return share;
}

static void share_free(void *pointer)
{
	struct share *share = pointer;

	g_array_unref(share->parts);
	json_decref(share->result);
	trace_close(share->trace);
	g_clear_error(&share->error);
	g_free(share);
}

static void *start(const struct analysis *analysis, struct trace *trace, GError **error)
{
	if (!trace->exact && !(analysis->flags & (ANALYSIS_ESTIMATES | ANALYSIS_WHOLE))) {
		const char *engine = trace_engine(trace);

		fail(error, ERROR_UNSUPPORTED,
		     "%s needs every access, and this trace has %s; record one with --mode exact",
		     analysis->name,
		     g_str_equal(engine, "sample")   ? "only samples"
		     : g_str_equal(engine, "faults") ? "none"
						     : "only those that were watched");
		return NULL;
	}
	if (analysis->flags & ANALYSIS_OBJECTS && !trace->objects) {
		trace->objects = objects_new(trace->program);
		trace->objects->has_every_access =
			trace->exact && !trace->filtered && !trace->bursts;
	}
	return analysis->start(trace, error);
}

static bool prepare_for_bursts(struct share *share, GError **error)
{
	bool scales = false;

	FOR_EACH (const struct part, part, share->parts)
		scales |= part->analysis->scale != NULL;
	if (!scales)
		return true;
	if (settings.interval || settings.numalize)
		return fail(error, ERROR_UNSUPPORTED,
			    "%s: --interval and --numalize need a trace without gaps, not bursts",
			    share->file);
	share->options.want |= ESTIMATOR_WANTS;
	share->options.order = TRACERD_ORDER_MERGED;
	share->trace->want = share->options.want;
	share->estimator = estimator_new(share->trace);
	return reader_change_options(share->trace->reader, &share->options) ||
	       fail(error, ERROR_FAILED, "%s", tracerd_reader_error(share->trace->reader));
}

static bool share_start(struct share *share, GError **error)
{
	share->trace = trace_open(share->file, &share->options, error);
	if (!share->trace || (share->trace->bursts && !prepare_for_bursts(share, error)))
		return false;
	share->trace->filtered = job_filters(share->job);
	share->trace->narrowed = selection_is_set();
	share->trace->cores = share->cores;
	share->trace->only = !share->job->many;
	FOR_EACH (struct part, part, share->parts) {
		g_autoptr(GError) cause = NULL;

		part->state = start(part->analysis, share->trace, &cause);
		if (part->state && share->trace->exact && leaves_out_waiting(part->analysis))
			share->waiting = share->waiting ?: waiting_new(share->trace);
		if (part->state && share->estimator && part->analysis->scale)
			part->estimate =
				estimator_add(share->estimator, part->analysis->scale, part->state,
					      part->analysis->flags & ANALYSIS_WARMS);
		if (part->state)
			continue;
		if (!share->job->analysis->parts || cause->code != ERROR_UNSUPPORTED)
			return fail(error, cause->code, "%s: %s", share->file, cause->message);
		part->refusal = OWNED(g_strdup(cause->message), g_free);
	}
	if (share->waiting && share->estimator)
		estimator_add(share->estimator, waiting_scale, share->waiting, false);
	return true;
}

static json_t *finish_part(const struct part *part, GError **error)
{
	if (!part->state)
		return json_pack("{s:o}", "refused", json_text(part->refusal));
	return part->estimate ? estimate_result(part->estimate, part->analysis->finish, error)
			      : part->analysis->finish(part->state, error);
}

static void show_meanwhile(struct share *share, uint64_t time)
{
	int64_t now = g_get_monotonic_time();

	if (now < share->next_showing_us)
		return;

	g_autoptr(json_t) result = finish_part(&g_array_index(share->parts, struct part, 0), NULL);

	share->job->analysis->show_meanwhile(result, time);
	share->next_showing_us = now + MAX(SHOWING_INTERVAL_US,
					   (g_get_monotonic_time() - now) * SHOWING_REST_FACTOR);
}

static bool deliver(struct share *share, const struct tracerd_batch *batch, bool selected,
		    GError **error)
{
	const struct tracerd_batch *work =
		share->waiting && selected ? waiting_filter(share->waiting, batch) : batch;

	FOR_EACH (const struct part, part, share->parts) {
		const struct tracerd_batch *own =
			part->analysis->flags & ANALYSIS_WORK ? work : batch;

		if (!part->state || !own->count)
			continue;
		if (selected && !part->analysis->consume(part->state, own, error))
			return false;
		if (!selected && part->analysis->skip)
			part->analysis->skip(part->state, batch);
	}
	return true;
}

/* An event that changes an address space takes effect, and then begins the next piece. */
static bool deliver_in_pieces(struct share *share, const struct tracerd_batch *batch, bool selected,
			      GError **error)
{
	const struct tracerd_record *end = batch->records + batch->count;
	struct tracerd_batch piece = *batch;

	FOR_EACH_RECORD (record, batch) {
		if (G_LIKELY(!event_changes_program(record)))
			continue;
		piece.count = record - piece.records;
		if (!deliver(share, &piece, selected, error))
			return false;
		program_follow(share->trace->program, batch, record);
		piece.records = record;
	}
	piece.count = end - piece.records;
	return deliver(share, &piece, selected, error);
}

static bool share_read(struct share *share, GError **error)
{
	struct trace *trace = share->trace;
	const struct tracerd_batch *batch = NULL;
	uint64_t reported = 0;

	/* One that streams must answer a slow pipe at once, and may stop before its end. */
	if (share->cores > 1 && !share->job->analysis->absorb &&
	    !share->job->analysis->show_meanwhile &&
	    !(share->job->analysis->flags & ANALYSIS_STREAMS))
		trace_decode_on_thread(trace);
	while (!trace->done) {
		if (!trace_next(trace, &batch, error))
			return false;
		if (!batch)
			break;

		bool selected = job_selects(share->job, batch);
		bool is_between_bursts =
			!share->estimator || estimator_follow(share->estimator, batch);

		if (share->job->analysis->show_meanwhile && is_between_bursts)
			show_meanwhile(share, batch->time);
		share->matched |= selected;
		if (!(trace->objects && batch->events ? deliver_in_pieces
						      : deliver)(share, batch, selected, error))
			return false;
		/* Only now: an interval that this batch closes must not count its thread. */
		if (batch->count)
			program_note_thread(trace->program, batch->thread, batch->pid, batch->tid);
		if (trace->position / share->count > reported) {
			progress_advance(trace->position / share->count - reported);
			reported = trace->position / share->count;
		}
	}
	return true;
}

static json_t *share_finish(struct share *share, GError **error)
{
	const struct analysis *whole = share->job->analysis;
	g_autoptr(json_t) members = json_object();

	if (share->trace->damage && !(whole->flags & ANALYSIS_WHOLE))
		trace_warn(share->trace, "%s; the report covers what came before that",
			   share->trace->damage);
	if (history_begins(share->trace->program))
		trace_warn(share->trace, "--keep-last has dropped the records up to %.3f s",
			   (double)history_begins(share->trace->program) / 1e9);
	if (share->trace->filtered && !share->matched)
		trace_warn(share->trace, share->job->from
						 ? "the trace has nothing from that time on"
						 : "--thread or --window matches nothing; "
						   "'trace-report counts' lists them");
	else if (share->trace->narrowed && !share->trace->has_match && !whole->parts)
		trace_warn(share->trace, "no record matches; 'trace-report hot --top 0' lists the "
					 "functions, modules and objects");
	if (share->estimator)
		estimator_finish(share->estimator);
	FOR_EACH (const struct part, part, share->parts) {
		json_t *result = finish_part(part, error);

		if (!result)
			return NULL;
		if (part->state && share->waiting && leaves_out_waiting(part->analysis))
			json_object_set_new(result, "waiting", waiting_to_json(share->waiting));
		if (whole->parts)
			json_object_set_new(members, part->analysis->name, result);
		else
			json_object_update_new(members, result);
	}

	json_t *result = json_pack("{s:o}", "trace", trace_describe(share->trace));

	json_object_update(result, members);
	return result;
}

static void share_run(struct share *share)
{
	bool is_read = share_start(share, &share->error) && share_read(share, &share->error);

	if (!share->job->analysis->parts)
		return;
	if (is_read)
		share->result = share_finish(share, &share->error);
	trace_close(g_steal_pointer(&share->trace));
}

/* A burst is weighed as a whole. */
static bool can_divide(const char *file)
{
	struct trace *trace = trace_open(
		file, &(struct tracerd_options){.size = sizeof(struct tracerd_options)}, NULL);
	bool can = trace && !trace->bursts;

	trace_close(trace);
	return can;
}

/* Parts that share a pass also share its objects, so the cores must not decide which do. */
static unsigned count_shares(const struct job *job, const char *file, unsigned cores)
{
	unsigned parts = 0;
	struct stat status;

	if (g_str_equal(file, "-") || stat(file, &status) || !S_ISREG(status.st_mode))
		return 1;
	if (job->analysis->absorb)
		return can_divide(file) ? CLAMP(status.st_size / LEAST_SHARE_BYTES, 1, cores) : 1;
	while (job->analysis->parts && job->analysis->parts[parts])
		parts++;
	return parts && status.st_size >= 2 * LEAST_SHARE_BYTES ? parts : 1;
}

struct turns {
	const GPtrArray *shares;
	_Atomic unsigned next;
};

static void *take_turns(void *pointer)
{
	struct turns *turns = pointer;

	for (unsigned index; (index = turns->next++) < turns->shares->len;)
		share_run(turns->shares->pdata[index]);
	return NULL;
}

/* The first runs on this thread. If it is to absorb the others, its scope must stay the latest. */
static void run_shares(const GPtrArray *shares, unsigned cores)
{
	g_autoptr(GPtrArray) threads = g_ptr_array_new();
	struct share *first = shares->pdata[0];
	struct turns turns = {shares, .next = 1};

	while (threads->len + 1 < MIN(shares->len, cores) && !first->error)
		g_ptr_array_add(threads,
				g_thread_try_new("share", take_turns, &turns, &first->error));
	if (!first->error)
		share_run(first);
	if (first->job->analysis->parts && !first->error)
		take_turns(&turns);
	FOR_EACH_POINTER (GThread, thread, threads)
		g_thread_join(thread);
}

static void absorb(struct share *into, const struct share *from)
{
	struct program *program = from->trace->program;

	into->job->analysis->absorb(FIRST_STATE(into), FIRST_STATE(from));
	into->matched |= from->matched;
	for (uint32_t i = 0; i < program->thread_count; i++)
		if (program_thread(program, i)->tid)
			program_note_thread(into->trace->program, i,
					    program_thread(program, i)->pid,
					    program_thread(program, i)->tid);
}

static bool has_item(const json_t *array, const json_t *item)
{
	FOR_EACH_JSON (other, array)
		if (json_equal(other, item))
			return true;
	return false;
}

/* The results of the parts in their own order, and each warning once. */
static json_t *join_parts(const struct job *job, const GPtrArray *shares)
{
	json_t *about = json_at(((struct share *)shares->pdata[0])->result, "trace");
	json_t *result = json_pack("{s:O}", "trace", about), *warnings = json_at(about, "warnings");

	for (unsigned i = 0; job->analysis->parts[i]; i++) {
		const json_t *own = ((struct share *)shares->pdata[i % shares->len])->result;
		const char *name = job->analysis->parts[i]->name;

		json_object_set(result, name, json_at(own, name));
		FOR_EACH_JSON (warning, json_at(own, "trace.warnings"))
			if (!has_item(warnings, warning))
				json_array_append(warnings, (json_t *)warning);
	}
	if (job->analysis->conclude)
		job->analysis->conclude(result);
	return result;
}

json_t *pass_run(const struct job *job, const char *file, unsigned cores, GError **error)
{
	unsigned count = count_shares(job, file, cores);
	/* The first is freed first: while it absorbs the others, its scope may come to point into
	 * theirs. */
	g_autoptr(GPtrArray) shares = g_ptr_array_new_with_free_func(share_free);
	struct share *first = share_new(job, file, 0, count, cores);

	g_ptr_array_add(shares, first);
	for (unsigned i = 1; i < count; i++)
		g_ptr_array_add(shares, share_new(job, file, i, count, cores));
	run_shares(shares, cores);
	FOR_EACH_POINTER (struct share, share, shares) {
		if (share->error) {
			g_propagate_error(error, g_steal_pointer(&share->error));
			return NULL;
		}
		if (!job->analysis->absorb)
			continue;
		/* Only the reader of a damaged chunk stops at it; the others went on past. */
		if (g_strcmp0(share->trace->damage, first->trace->damage))
			return pass_run(job, file, 1, error);
		if (share != first)
			absorb(first, share);
	}
	return job->analysis->parts ? join_parts(job, shares) : share_finish(first, error);
}
