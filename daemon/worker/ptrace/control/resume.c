#include "daemon/worker/ptrace/control/resume.h"

#include "daemon/worker/ptrace/calls/debuggers.h"
#include "daemon/worker/ptrace/calls/rseq_search.h"
#include "daemon/worker/ptrace/calls/syscalls.h"
#include "daemon/worker/ptrace/calls/trap.h"
#include "daemon/worker/ptrace/control/spaces.h"
#include "daemon/worker/ptrace/control/tasks.h"
#include "daemon/worker/ptrace/state/rseq.h"
#include "daemon/worker/ptrace/x86/stub.h"

/* What an earlier worker left behind leads back to the program by itself. */
static bool is_in_leftover_code(const struct thread *thread)
{
	const struct region *region = maps_find(&thread->space->maps, PC_OF(thread->regs));

	return (region && region->ours) || stubs_contain(thread->space, PC_OF(thread->regs));
}

static bool is_set_up(const struct thread *thread)
{
	return thread->adopted || thread->process->launching ||
	       (thread->started && space_rests(thread->space));
}

/* Returns false if the thread cannot go on just now. */
static bool bring_under_engine(struct thread *thread)
{
	if (is_set_up(thread))
		return true;
	if (space_rests(thread->space)) {
		tracer_begin(thread->tracer);
		space_start_thread(thread);
		return true;
	}
	/* It has made calls unseen. */
	if (thread->space->driver->takes_rests) {
		rseq_of(thread)->is_known = false;
		rseq_meet(thread);
	}
	if (thread->space->driver->enter)
		rseq_search(thread);
	if (thread->stop == STOP_NONE)
		return false;
	if (!thread->space->opened && !space_open(thread))
		return false;
	space_adopt_thread(thread);
	return !thread_is_held(thread);
}

static void decide_whether_calls_stop(struct thread *thread)
{
	bool did = thread_stops_at_syscalls(thread);

	thread->follows_calls = thread->space->follows_calls || debuggers_follow_calls(thread) ||
				space_takes_threads(thread->space);
	/* Or the next stop would take its last call for one that we have not seen end. */
	if (did && !thread_stops_at_syscalls(thread) && !thread->call.restarting)
		CALL_OF(thread->regs) = NO_CALL;
}

static void go_on(struct thread *thread)
{
	const struct driver *driver = thread->space->driver;

	if (space_rests(thread->space)) {
		space_drop_thread(thread);
		/* Any stop uses an interrupt up, and the next may be long in coming. */
		thread->interrupted = false;
	}
	decide_whether_calls_stop(thread);
	NOTIFY(thread, ON_RESUME);
	if (thread->job_stopped) {
		thread_run(thread, PTRACE_LISTEN, 0);
	} else if (syscalls_continue(thread) || !space_takes_threads(thread->space)) {
		thread_run_natively(thread, 0);
	} else if (is_in_leftover_code(thread)) {
		thread_run_untraced(thread);
	} else {
		thread->in_engine = true;
		driver->enter(thread);
	}
}

bool thread_let_go(struct thread *thread)
{
	bool is_watched = debuggers_watch(thread->process);

	thread->follows_calls = true;
	if (!thread->job_stopped && !thread->process->leaving &&
	    ((syscalls_continue(thread) && syscalls_need_worker(thread)) || is_watched)) {
		thread_run(thread, PTRACE_SYSCALL, 0);
		return false;
	}
	thread_run(thread, PTRACE_DETACH, 0);
	return true;
}

static void resume_unwanted(struct thread *thread)
{
	if (thread->stop == STOP_SYSCALL_EXIT && debuggers_watch(thread->process) &&
	    !thread->call.restarting) {
		thread_run(thread, PTRACE_SYSCALL, 0);
	} else if (thread->stop != STOP_EVENT) {
		thread_detour(thread, 0);
	} else {
		trap_restore(thread);
		if (thread_let_go(thread))
			tasks_remove(thread, TRACERD_END_DETACHED, 0);
	}
}

void thread_resume(struct thread *thread)
{
	const struct process *process = thread->process;

	if (thread->stop == STOP_NONE || thread->awaits_release)
		return;
	if (thread->stop == STOP_SYSCALL_ENTRY || thread->stop == STOP_TASK) {
		/* The call's exit may be no stop, and this one has used up any interrupt. */
		if (thread->stop == STOP_TASK && (thread->interrupted || !thread->seen))
			thread_interrupt(thread);
		thread_run_natively(thread, 0);
	} else if (process->unwanted) {
		resume_unwanted(thread);
	} else if (thread->stop != STOP_EVENT &&
		   (thread_is_held(thread) || thread->job_stopped || !is_set_up(thread))) {
		thread_detour(thread, 0);
	} else if (thread_is_held(thread) || !bring_under_engine(thread)) {
		thread->parked = thread->stop == STOP_EVENT;
	} else if (thread->stop != STOP_NONE) {
		go_on(thread);
	}
}
