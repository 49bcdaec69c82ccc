#include "daemon/worker/ptrace/control/run.h"

#include "daemon/worker/ptrace/calls/debuggers.h"
#include "daemon/worker/ptrace/calls/last_look.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/ptrace/control/core_dump.h"
#include "daemon/worker/ptrace/control/release.h"
#include "daemon/worker/ptrace/control/resume.h"
#include "daemon/worker/ptrace/control/spaces.h"
#include "daemon/worker/ptrace/control/tasks.h"
#include "daemon/worker/ptrace/control/tree.h"
#include "daemon/worker/ptrace/control/wait.h"

#include <sys/eventfd.h>
#include <sys/signalfd.h>

/* How long the other threads are held for a call that needs the engine out of its way. */
#define CALL_PATIENCE_US 100000

static int compare_tids(const void *left, const void *right)
{
	return GPOINTER_TO_INT(left) - GPOINTER_TO_INT(right);
}

/* In order of tid, which is as near as can be told to the order in which the threads began. */
static void resume_parked(struct tracer *tracer)
{
	g_autoptr(GList) tids = g_list_sort(g_hash_table_get_keys(tracer->threads), compare_tids);

	for (const GList *link = tids; link; link = link->next) {
		struct thread *thread = thread_find(tracer, GPOINTER_TO_INT(link->data));

		if (thread && thread->parked)
			thread_resume(thread);
	}
}

static bool any_in_engine(const struct tracer *tracer, bool interrupt)
{
	bool any = false;

	FOR_EACH_TRACEE (thread, tracer) {
		if (thread->in_engine && interrupt)
			thread_interrupt(thread);
		/* One that is on its way to being parked may be the only one to inject into. */
		any |= thread->in_engine || (thread->interrupted && !thread->call.inside &&
					     thread->seen && thread->stop == STOP_NONE);
	}
	return any;
}

/* An engine is opened before any of its threads goes on, as opening injects calls. */
static void open_engines(struct tracer *tracer)
{
	FOR_EACH_SPACE (space, tracer) {
		struct thread *thread = space_pick_thread(space);

		if (!tracer->ending && !space->opened && thread && space->driver != &idle_driver &&
		    !thread->process->leaving && !space_rests(space))
			space_open(thread);
	}
}

/* It may wait for another thread, as munmap does for a userfaultfd's reader. */
static void make_lone_call(struct tracer *tracer, pid_t tid)
{
	struct thread *thread = thread_find(tracer, tid);
	int64_t give_up = g_get_monotonic_time() + CALL_PATIENCE_US;

	if (!thread || !thread->parked || thread->job_stopped)
		return;
	thread_run(thread, PTRACE_SYSCALL, 0);
	while ((thread = thread_find(tracer, tid)) && !thread->parked && !tracer->ending &&
	       (!thread->call.inside || g_get_monotonic_time() < give_up))
		wait_for_anything(tracer);
}

static void pause_engines(struct tracer *tracer)
{
	g_autoptr(GArray) callers = g_array_new(false, false, sizeof(pid_t));

	for (bool first = true; any_in_engine(tracer, first) && !tracer->ending; first = false)
		wait_for_many(tracer);
	FOR_EACH_SPACE (space, tracer)
		core_dump_go_ahead(space);
	if (!tracer->ending)
		last_look_take(tracer, callers);
	if (tracer->ending)
		return;
	FOR_EACH_SPACE (space, tracer) {
		if (space->reopens && space_pick_thread(space)) {
			space_close(space);
			g_array_append_val(callers, space->makes_way_for);
		} else if (space->opened && space->driver->paused) {
			space->driver->paused(space);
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
	FOR_EACH_TRACEE (thread, tracer) {
		if (!thread_is_sleeper(thread) || tracer->ending)
			continue;
		if (thread->space->driver->enter) {
			space_start_thread(thread);
		} else if (thread->space->opened || space_open(thread)) {
			space_adopt_thread(thread);
			if (thread->space->follows_calls)
				thread_stop_harmlessly(thread);
		}
	}
}

static bool has_wanted_thread(const struct tracer *tracer)
{
	FOR_EACH_SPACE (space, tracer)
		if (!space_first_thread(space)->process->unwanted)
			return true;
	return false;
}

static void trace(struct tracer *tracer)
{
	open_engines(tracer);
	if (tracer->ending)
		return;
	if (!tracer->job->request->launched) {
		tracer_begin(tracer);
		tracer_notify(tracer, ON_HELD, (struct notice){0});
	}
	link_attached(tracer->job->link);
	resume_parked(tracer);
	start_sleepers(tracer);
	if (tracer_is_observed(tracer, ON_LAST_LOOK))
		link_give_notice(tracer->job->link);
	while (!tracer->ending && has_wanted_thread(tracer)) {
		tracer->pause_requested |= link_is_about_to_stop(tracer->job->link);
		if (debuggers_callers(tracer)->len)
			release_for_callers(tracer);
		else if (tracer->pause_requested)
			pause_engines(tracer);
		else
			wait_for_anything(tracer);
	}
}

static bool open_descriptors(struct tracer *tracer, GError **error)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	tracer->child_signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	tracer->wakeups = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	return (tracer->child_signals >= 0 && tracer->wakeups >= 0) ||
	       fail_errno(error, "create the worker's event descriptors");
}

bool tracer_run(const struct job *job, const struct driver *driver, void *engine, GError **error)
{
	/* A worker runs one trace, and its tracer may outlast this call. */
	static struct tracer only;
	struct tracer *tracer = &only;
	GError *failure = NULL;

	only = (struct tracer){.job = job,
			       .driver = driver,
			       .engine = engine,
			       .engine_descriptor = -1,
			       .rests = driver->takes_rests,
			       .threads = g_hash_table_new(NULL, NULL)};
	if (open_descriptors(tracer, &failure) && tree_attach(tracer, &failure))
		trace(tracer);
	else
		tracer_fail(tracer, failure);
	release_all(tracer);
	if (!tracer->error)
		tracer_begin(tracer);
	tracer->lingering = true;
	tracer->driver = &idle_driver;
	tracer->engine_descriptor = -1;
	if (g_hash_table_size(tracer->threads))
		*job->lingerer = tracer;
	if (!tracer->error)
		return true;
	g_propagate_error(error, g_steal_pointer(&tracer->error));
	return false;
}
