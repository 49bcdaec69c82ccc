#include "daemon/worker/ptrace/control/release.h"

#include "daemon/worker/ptrace/calls/debuggers.h"
#include "daemon/worker/ptrace/calls/sleep.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/ptrace/calls/syscalls.h"
#include "daemon/worker/ptrace/calls/trap.h"
#include "daemon/worker/ptrace/control/core_dump.h"
#include "daemon/worker/ptrace/control/resume.h"
#include "daemon/worker/ptrace/control/spaces.h"
#include "daemon/worker/ptrace/control/tasks.h"
#include "daemon/worker/ptrace/control/wait.h"
#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/ptrace/state/reports.h"

/*
 * An ignored signal that comes as we exit wakes a call, and nobody mends that. Where they are
 * frequent, most threads get to a stop within this time, and are detached there.
 */
#define SIGNALS_PATIENCE_US 20000

struct release {
	struct tracer *tracer;
	bool stops_all; /* for a debugger, which would stop them too */
	int64_t started_us;
};

static bool is_overdue(const struct release *release, int64_t patience_us)
{
	return g_get_monotonic_time() > release->started_us + patience_us;
}

static bool is_leaving(const struct space *space)
{
	return space->tracer->ending || space_first_thread(space)->process->leaving;
}

/* If none can be stopped, the next call that returns serves. */
static void stop_one_thread(const struct space *space)
{
	FOR_EACH_THREAD (thread, space) {
		thread_stop_harmlessly(thread);
		if (thread->interrupted)
			return;
	}
	if (trap_was_reset(space_first_thread(space)->process))
		sleep_interrupt(space_first_thread(space));
}

/* Our exit would wake it from that stop as a signal does, which fails a call like epoll_wait. */
static bool is_before_entry(const struct thread *thread)
{
	return !thread->call.inside && !thread->job_stopped &&
	       (thread_stops_at_syscalls(thread) || thread->call.restarting);
}

static void begin(const struct release *release, struct space *space)
{
	bool any_will_park = space_pick_thread(space);

	core_dump_go_ahead(space);
	FOR_EACH_THREAD (thread, space) {
		debuggers_stop_watching(thread->process);
		/* Only a detach clears the trap flag of a thread that job control has stopped. */
		if (thread->stop == STOP_NONE &&
		    (thread->in_engine || thread->job_stopped || release->stops_all))
			sleep_interrupt(thread);
		else if (thread->process->ignores_signals || is_before_entry(thread))
			thread_stop_harmlessly(thread);
		any_will_park |= thread->in_engine;
	}
	if (!any_will_park && space_needs_injection(space))
		stop_one_thread(space);
}

static bool can_close(const struct release *release, const struct space *space)
{
	bool is_patient = !is_overdue(release, RELEASE_PATIENCE_US);

	FOR_EACH_THREAD (thread, space)
		if (thread->in_engine ||
		    (release->stops_all && is_patient && !thread->parked && !thread->vforking))
			return false;
	return !space_needs_injection(space) || space_pick_thread(space) || !is_patient;
}

static void close_and_detach(struct space *space, GPtrArray *detached)
{
	space_close(space);
	FOR_EACH_THREAD (thread, space) {
		thread->process->unwanted = true;
		NOTIFY(thread, ON_LEAVE);
		if (thread->parked && thread->stop == STOP_EVENT)
			trap_restore(thread);
	}
	FOR_EACH_THREAD (thread, space)
		if (thread->parked && !thread->awaits_release && thread_let_go(thread))
			g_ptr_array_add(detached, thread);
	space->is_released = true;
}

/* Returns whether all is done. */
static bool advance(const struct release *release)
{
	g_autoptr(GPtrArray) detached = g_ptr_array_new();

	FOR_EACH_SPACE (space, release->tracer)
		if (is_leaving(space) && !space->is_released && can_close(release, space))
			close_and_detach(space, detached);
	/* Ending a stream takes time, so it comes once all are running again. */
	for (unsigned i = 0; i < detached->len; i++)
		tasks_remove(detached->pdata[i], TRACERD_END_DETACHED, 0);
	FOR_EACH_TRACEE (thread, release->tracer) {
		if (!is_leaving(thread->space))
			break;
		if (!thread->space->is_released || (release->stops_all && !thread->awaits_release &&
						    !is_overdue(release, RELEASE_PATIENCE_US)))
			return false;
	}
	return true;
}

static void release_leaving(struct tracer *tracer, bool stops_all)
{
	const struct release release = {tracer, stops_all, g_get_monotonic_time()};

	FOR_EACH_SPACE (space, tracer)
		if (is_leaving(space))
			begin(&release, space);
	/* The end of the trace takes over from a release for a debugger. */
	while (!(stops_all && tracer->ending) && !advance(&release))
		wait_for_many(tracer);
}

/* A detach wakes the call as a signal would, but exec, clone and ptrace just begin again. */
static void resume_callers(struct tracer *tracer)
{
	GArray *callers = debuggers_callers(tracer);

	for (unsigned i = 0; i < callers->len; i++) {
		struct thread *thread = thread_find(tracer, g_array_index(callers, pid_t, i));

		if (!thread || !thread->awaits_release)
			continue;
		thread->awaits_release = false;
		if (thread->space->is_released) {
			thread_run(thread, PTRACE_DETACH, 0);
			tasks_remove(thread, TRACERD_END_DETACHED, 0);
		} else {
			syscalls_begin(thread);
			thread_resume(thread);
		}
	}
	g_array_set_size(callers, 0);
}

void release_for_callers(struct tracer *tracer)
{
	for (unsigned served = 0; served < debuggers_callers(tracer)->len && !tracer->ending;) {
		served = debuggers_callers(tracer)->len;
		release_leaving(tracer, true);
	}
	if (!tracer->ending)
		resume_callers(tracer);
}

void release_all(struct tracer *tracer)
{
	tracer->ending = true;
	link_hurry(tracer->job->link);
	release_leaving(tracer, false);
	resume_callers(tracer);
	FOR_EACH_TRACEE (thread, tracer)
		tasks_end(thread, TRACERD_END_DETACHED, 0);
}

static bool any_needs_worker(const struct tracer *tracer)
{
	FOR_EACH_TRACEE (thread, tracer)
		if (syscalls_need_worker(thread))
			return true;
	return false;
}

static bool will_stop_soon(const struct release *release, struct thread *thread)
{
	struct task_status status;

	if (!thread->interrupted && !thread->process->ignores_signals && !is_before_entry(thread) &&
	    (thread->seen || !thread->creator))
		return false;
	if (!is_overdue(release, SIGNALS_PATIENCE_US))
		return true;
	if (!procfs_read_status(thread, &status) || status.state != 'R')
		return false;
	if (!thread->call.inside)
		thread_interrupt(thread);
	return true;
}

static bool must_stay(const struct release *release)
{
	if (report_peek(0, &(siginfo_t){0}) || any_needs_worker(release->tracer))
		return true;
	FOR_EACH_TRACEE (thread, release->tracer)
		if (will_stop_soon(release, thread))
			return true;
	return report_peek(0, &(siginfo_t){0});
}

void release_linger(struct tracer *tracer, _Atomic bool *takes_long)
{
	const struct release release = {tracer, false, g_get_monotonic_time()};

	while (must_stay(&release)) {
		wait_for_many(tracer);
		if (is_overdue(&release, RELEASE_PATIENCE_US) && any_needs_worker(tracer))
			*takes_long = true;
	}
}
