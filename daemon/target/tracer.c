#include "daemon/target/tracer.h"

#include "daemon/target/attach.h"
#include "daemon/target/core_dump.h"
#include "daemon/target/release.h"
#include "daemon/target/sleepers.h"
#include "daemon/target/spaces.h"
#include "daemon/target/tasks.h"
#include "daemon/target/wait.h"

/* How long the other threads are held for a call that needs the engine out of its way. */
#define CALL_PATIENCE_US 100000

void tracer_start_trace(struct tracer *tracer)
{
	if (!tracer->trace_started)
		link_start_trace(tracer->job->link, tracer->ops->name, NULL);
	tracer->trace_started = true;
}

void tracer_fail(struct tracer *tracer, GError *error)
{
	tracer->ending = true;
	if (tracer->error)
		g_error_free(error);
	else
		tracer->error = error;
}

void tracer_give_up(const struct thread *thread, const char *reason)
{
	struct tracer *tracer = thread->tracer;
	GError *error = NULL;

	if (!tracer->ending)
		link_set_footer(tracer->job->link, "end", json_string("unsupported"));
	fail(&error, ERROR_UNSUPPORTED, "cannot trace process %d%s: %s. It runs on untraced%s",
	     thread->process->pid, tracer->trace_started ? " any further" : "", reason,
	     tracer->ops->remedy ?: "");
	tracer_fail(tracer, error);
}

void tracer_end(struct tracer *tracer, const char *end, const char *explanation)
{
	if (tracer->ending)
		return;
	tracer->ending = true;
	link_set_footer(tracer->job->link, "end", json_string(end));
	if (explanation)
		link_warn(tracer->job->link, "%s", explanation);
}

void tracer_warn_once(struct tracer *tracer, const char *text)
{
	if (g_hash_table_add(tracer->warnings, g_strdup(text)))
		link_warn(tracer->job->link, "%s", text);
}

void tracer_request_pause(struct tracer *tracer)
{
	tracer->pause_requested = true;
}

static int compare_tids(const void *left, const void *right)
{
	return GPOINTER_TO_INT(left) - GPOINTER_TO_INT(right);
}

/* In order of tid, which is as near as can be told to the order in which the threads began. */
static void resume_parked(struct tracer *tracer)
{
	g_autoptr(GList) tids = g_list_sort(g_hash_table_get_keys(tracer->threads), compare_tids);

	for (const GList *link = tids; link; link = link->next) {
		struct thread *thread = tasks_find(tracer, GPOINTER_TO_INT(link->data));

		if (thread && thread->parked)
			thread_resume(thread);
	}
}

static bool any_in_engine(const struct tracer *tracer, bool interrupt)
{
	bool any = false;

	for (unsigned i = 0; i < tracer->spaces->len; i++) {
		const struct space *space = tracer->spaces->pdata[i];

		FOR_EACH_THREAD (thread, space) {
			if (thread->in_engine && interrupt)
				thread_interrupt(thread);
			/* One that is on its way to being parked may be the only one to inject
			 * into. */
			any |= thread->in_engine || (thread->interrupted && !thread->call.inside &&
						     thread->seen && thread->stop == STOP_NONE);
		}
	}
	return any;
}

/* An engine is opened before any of its threads goes on, as opening injects calls. */
static void open_engines(struct tracer *tracer)
{
	for (unsigned i = 0; i < tracer->spaces->len && !tracer->ending; i++) {
		struct space *space = tracer->spaces->pdata[i];
		struct thread *thread = space_pick_thread(space);

		if (!space->opened && thread && space->ops != &idle_ops &&
		    !thread->process->leaving)
			space_open(thread);
	}
}

/* It may wait for another thread, as munmap does for a userfaultfd's reader. */
static void make_lone_call(struct tracer *tracer, pid_t tid)
{
	struct thread *thread = tasks_find(tracer, tid);
	int64_t give_up = g_get_monotonic_time() + CALL_PATIENCE_US;

	if (!thread || !thread->parked || thread->job_stopped)
		return;
	thread_run(thread, PTRACE_SYSCALL, 0);
	while ((thread = tasks_find(tracer, tid)) && !thread->parked && !tracer->ending &&
	       (!thread->call.inside || g_get_monotonic_time() < give_up))
		wait_for_anything(tracer);
}

static void pause_engines(struct tracer *tracer)
{
	for (bool first = true; any_in_engine(tracer, first) && !tracer->ending; first = false)
		wait_for_anything(tracer);
	for (unsigned i = 0; i < tracer->spaces->len; i++)
		core_dump_go_ahead(tracer->spaces->pdata[i]);
	if (tracer->ending)
		return;

	g_autoptr(GArray) callers = g_array_new(false, false, sizeof(pid_t));

	for (unsigned i = 0; i < tracer->spaces->len; i++) {
		struct space *space = tracer->spaces->pdata[i];

		if (space->reopens && space_pick_thread(space)) {
			space_close(space);
			g_array_append_val(callers, space->makes_way_for);
		} else if (space->opened && space->ops->paused) {
			space->ops->paused(space);
		}
		space->reopens = false;
		space->makes_way_for = 0;
	}
	for (unsigned i = 0; i < callers->len; i++)
		make_lone_call(tracer, g_array_index(callers, pid_t, i));
	tracer->pause_requested = false;
	open_engines(tracer);
	resume_parked(tracer);
}

/* An engine that lets threads run natively needs no stop to begin. */
static void start_sleepers(struct tracer *tracer)
{
	for (unsigned i = 0; i < tracer->spaces->len; i++) {
		struct space *space = tracer->spaces->pdata[i];

		FOR_EACH_THREAD (thread, space) {
			if (!thread->sleeper.is_one || tracer->ending)
				continue;
			if (space->ops->enter) {
				tasks_start(thread);
			} else if (space->opened || space_open(thread)) {
				space_adopt_thread(thread);
				if (space->follows_calls)
					thread_stop_harmlessly(thread);
			}
		}
	}
}

static bool has_wanted_thread(const struct tracer *tracer)
{
	for (unsigned i = 0; i < tracer->spaces->len; i++)
		if (!space_first_thread(tracer->spaces->pdata[i])->process->unwanted)
			return true;
	return false;
}

static void trace(struct tracer *tracer)
{
	open_engines(tracer);
	if (tracer->ending)
		return;
	if (!tracer->job->request->launched)
		tracer_start_trace(tracer);
	link_attached(tracer->job->link);
	resume_parked(tracer);
	start_sleepers(tracer);
	while (!tracer->ending && has_wanted_thread(tracer)) {
		if (tracer->callers->len)
			release_for_callers(tracer);
		else if (tracer->pause_requested)
			pause_engines(tracer);
		else
			wait_for_anything(tracer);
	}
}

static struct tracer *tracer_new(const struct job *job, const struct engine_ops *ops, void *engine)
{
	struct tracer *tracer = g_new(struct tracer, 1);

	*tracer = (struct tracer){
		.job = job,
		.ops = ops,
		.engine = engine,
		.follows_calls = job->request->function || job->request->allocations,
		.calls_only = ops->calls_only,
		.allocations = job->request->allocations ? allocations_new(!ops->calls_only) : NULL,
		.engine_descriptor = -1,
		.threads = g_hash_table_new(NULL, NULL),
		.newborn = g_hash_table_new(NULL, NULL),
		.timed = g_hash_table_new(NULL, NULL),
		.sleepers = g_hash_table_new(NULL, NULL),
		.callers = g_array_new(false, false, sizeof(pid_t)),
		.warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.spaces = g_ptr_array_new(),
	};
	windows_init(&tracer->windows, job->request);
	return tracer;
}

static void tracer_free(struct tracer *tracer)
{
	while (tracer->spaces->len)
		tasks_remove(space_first_thread(tracer->spaces->pdata[tracer->spaces->len - 1]),
			     TRACERD_END_DETACHED, 0);
	wait_close(tracer);
	windows_clear(&tracer->windows);
	allocations_free(tracer->allocations);
	g_hash_table_unref(tracer->threads);
	g_hash_table_unref(tracer->newborn);
	g_hash_table_unref(tracer->timed);
	g_hash_table_unref(tracer->sleepers);
	g_array_unref(tracer->callers);
	g_hash_table_unref(tracer->warnings);
	g_ptr_array_unref(tracer->spaces);
	g_free(tracer);
}

bool tracer_run(const struct job *job, const struct engine_ops *ops, void *engine, GError **error)
{
	struct tracer *tracer = tracer_new(job, ops, engine);
	GError *failure = NULL;

	if (wait_open(tracer, &failure) && attach_all(tracer, &failure))
		trace(tracer);
	else
		tracer_fail(tracer, failure);
	release_all(tracer);
	tracer->lingering = g_hash_table_size(tracer->threads);
	if (!tracer->error)
		tracer_start_trace(tracer);
	failure = g_steal_pointer(&tracer->error);
	tracer->ops = &idle_ops;
	tracer->engine_descriptor = -1;
	if (tracer->lingering)
		*job->lingerer = tracer;
	else
		tracer_free(tracer);
	if (failure)
		g_propagate_error(error, failure);
	return !failure;
}

void tracer_linger(struct tracer *tracer, _Atomic bool *takes_long)
{
	release_linger(tracer, takes_long);
}
