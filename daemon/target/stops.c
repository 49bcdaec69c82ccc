#include "daemon/target/stops.h"

#include "daemon/target/blocked.h"
#include "daemon/target/core_dump.h"
#include "daemon/target/crash.h"
#include "daemon/target/debuggers.h"
#include "daemon/target/sleepers.h"
#include "daemon/target/syscalls.h"
#include "daemon/target/tasks.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)

static enum stop classify(struct thread *thread, int status)
{
	switch (stops_event(status)) {
	case 0:
		if (status != SYSCALL_STOP)
			return STOP_SIGNAL;
		thread->call.inside = !thread->call.inside;
		return thread->call.inside ? STOP_SYSCALL_ENTRY : STOP_SYSCALL_EXIT;
	case PTRACE_EVENT_STOP:
		/* Every event stop names the stopping signal for as long as the job is stopped. */
		thread->job_stopped = (status & 0xff) != SIGTRAP;
		return STOP_EVENT;
	case PTRACE_EVENT_EXIT:
		return STOP_DYING;
	default:
		return STOP_TASK;
	}
}

bool stops_note(struct thread *thread, int status)
{
	thread->parked = false;
	thread->vforking = thread->hurried = false;
	thread->stop = STOP_NONE;
	if (ptrace(PTRACE_GETREGS, thread->tid, NULL, &thread->kernel_regs) < 0)
		return false;
	thread->regs = thread->kernel_regs;
	thread->stop = classify(thread, status);
	return true;
}

static bool names_an_address(const siginfo_t *signal)
{
	int number = signal->si_signo;

	return signal->si_code > 0 && (number == SIGSEGV || number == SIGBUS || number == SIGILL ||
				       number == SIGFPE || number == SIGTRAP);
}

/* To the call stack, a handler is a function that was called from the sigreturn trampoline. */
static void note_handler_frame(struct thread *thread)
{
	struct frame frame = {.sp = thread->regs.rsp};

	if (thread->started && thread->tracer->follows_calls &&
	    space_read(thread->space, frame.sp, &frame.return_pc, sizeof(frame.return_pc)))
		calls_push(&thread->recorder.calls, frame);
}

/* Only the stop after a signal's delivery shows whether it has started a handler. */
static void record_delivered_signal(struct thread *thread)
{
	const siginfo_t *signal = &thread->signal;
	bool handled = thread->regs.rsp != thread->signal_sp;

	if (!signal->si_signo)
		return;
	if (handled) {
		syscalls_note_handler(thread);
		note_handler_frame(thread);
		debuggers_note_handler(thread, signal->si_signo);
	}
	RECORD_EVENT(&thread->recorder, TRACERD_SIGNAL, signal->si_signo, (int64_t)signal->si_code,
		     thread->signal_pc, names_an_address(signal) ? (uintptr_t)signal->si_addr : 0,
		     handled ? thread->regs.rip : 0);
	thread->signal.si_signo = 0;
}

static void pass_signal_on(struct thread *thread, const siginfo_t *signal)
{
	thread->process->signals++;
	syscalls_mend(thread);
	if (!trap_swallows(thread, signal))
		crash_consider(thread, signal);
	thread->signal = *signal;
	thread->signal_pc = thread->regs.rip;
	thread->signal_sp = thread->regs.rsp;
	/* The interrupt stops the thread on the first instruction of the handler. */
	if (trap_swallows(thread, signal))
		thread_detour(thread, 0);
	else if (!core_dump_hold_back(thread))
		thread_detour(thread, signal->si_signo);
}

static void handle_event_stop(struct thread *thread)
{
	syscalls_mend(thread);
	thread->interrupted = false;
	thread->seen = true;
	thread->sleep.noted_us = 0;
	core_dump_is_off(thread);
	if (thread->job_stopped)
		blocked_restore_eintr(thread);
	thread_resume(thread);
}

static void act(struct thread *thread, int event)
{
	const struct engine_ops *ops = thread->space->ops;
	siginfo_t signal = {0};

	if (thread->stop == STOP_SIGNAL &&
	    ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &signal) < 0) {
		thread->stop = STOP_NONE;
		return;
	}
	if (thread->in_engine) {
		if (!ops->leave(thread, signal.si_signo ? &signal : NULL))
			return;
		thread->in_engine = false;
	}
	if (thread->adopted && ops->stopped)
		ops->stopped(thread);
	sleepers_remove(thread);
	recorder_stamp(&thread->recorder);
	record_delivered_signal(thread);

	switch (thread->stop) {
	case STOP_SYSCALL_ENTRY:
		syscalls_enter(thread);
		break;
	case STOP_SYSCALL_EXIT:
		syscalls_exit(thread);
		break;
	case STOP_SIGNAL:
		pass_signal_on(thread, &signal);
		break;
	case STOP_EVENT:
		handle_event_stop(thread);
		break;
	case STOP_TASK:
		tasks_note_child(thread, event);
		break;
	default:
		tasks_note_exit(thread);
		break;
	}
}

void thread_revisit_stop(struct thread *thread)
{
	act(thread, 0);
}

bool stops_handle(struct tracer *tracer, pid_t tid, int status)
{
	struct thread *thread = tasks_find(tracer, tid);

	if (stops_event(status) == PTRACE_EVENT_EXEC) {
		tasks_note_exec(tracer, tid);
	} else if (!thread) {
		g_hash_table_insert(tracer->newborn, GINT_TO_POINTER(tid), GINT_TO_POINTER(status));
		return true;
	} else if (stops_note(thread, status)) {
		act(thread, stops_event(status));
	}
	thread = tasks_find(tracer, tid);
	return thread && thread->stop != STOP_NONE;
}
