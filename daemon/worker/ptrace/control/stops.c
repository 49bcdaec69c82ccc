#include "daemon/worker/ptrace/control/stops.h"

#include "daemon/worker/ptrace/calls/blocked.h"
#include "daemon/worker/ptrace/calls/debuggers.h"
#include "daemon/worker/ptrace/calls/shared_signals.h"
#include "daemon/worker/ptrace/calls/sleep.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/ptrace/calls/syscalls.h"
#include "daemon/worker/ptrace/calls/trap.h"
#include "daemon/worker/ptrace/control/children.h"
#include "daemon/worker/ptrace/control/core_dump.h"
#include "daemon/worker/ptrace/control/newborns.h"
#include "daemon/worker/ptrace/control/resume.h"
#include "daemon/worker/ptrace/control/tasks.h"
#include "daemon/worker/ptrace/state/reports.h"

#define HURRY_MS 10
#define HAND_BACK_MS 500

/* A signal that has been passed on. Only the next stop shows whether it has started a handler. */
struct delivery {
	siginfo_t signal; /* si_signo is 0 for none */
	uint64_t pc, sp;
};

static DEFINE_PLAIN_PART(struct delivery, delivery_of, thread);

static bool handle_stop(struct tracer *tracer, pid_t tid, int status);
static void follow_hurried(struct tracer *tracer, pid_t tid);

static void note_delivery(struct thread *thread)
{
	struct delivery *delivery = delivery_of(thread);
	bool has_handler = SP_OF(thread->regs) != delivery->sp;

	if (!delivery->signal.si_signo)
		return;
	if (has_handler) {
		syscalls_note_handler(thread);
		debuggers_note_handler(thread, delivery->signal.si_signo);
	} else if (thread->stop == STOP_EVENT && !thread->job_stopped &&
		   delivery->signal.si_signo != SIGCONT) {
		thread->process->ignores_signals = true;
		if ((thread->process->threads > 1 || thread->call.timeout_us) &&
		    !thread->process->unwanted)
			space_follow_calls(thread->space, FOR_SIGNALS, true);
	}
	NOTIFY(thread, ON_DELIVERY, .signal = &delivery->signal, .pc = delivery->pc,
	       .has_handler = has_handler);
	delivery->signal.si_signo = 0;
}

/* The sibling keeps the signal until the main thread has it, so that our death cannot lose it. */
static bool hand_back(const struct thread *sibling, const siginfo_t *signal)
{
	struct tracer *tracer = sibling->tracer;
	pid_t pid = sibling->process->pid;
	int64_t until = g_get_monotonic_time() + HAND_BACK_MS * G_TIME_SPAN_MILLISECOND;
	struct thread *main_thread = thread_find(tracer, pid);

	if (!main_thread || !signal_offer(main_thread, signal))
		return false;
	while ((main_thread = thread_find(tracer, pid)) && main_thread->owed_signal) {
		if (main_thread->stop != STOP_NONE || main_thread->in_engine ||
		    g_get_monotonic_time() > until) {
			signal_withdraw_offer(main_thread);
			return false;
		}
		if (!stops_take(tracer, pid))
			report_await(tracer, 1);
	}
	return main_thread;
}

static void pass_signal_on(struct thread *thread, siginfo_t *signal)
{
	signal_restore_sender(thread, signal);
	thread->process->signals += signal_may_be_shared(signal);
	syscalls_mend(thread);
	if (signal_is_for_main_thread(thread, signal) && hand_back(thread, signal)) {
		thread_detour(thread, 0);
		return;
	}
	if (!trap_swallows(thread, signal))
		NOTIFY(thread, ON_SIGNAL, .signal = signal);
	*delivery_of(thread) = (struct delivery){*signal, PC_OF(thread->regs), SP_OF(thread->regs)};
	/* The interrupt stops the thread on the first instruction of the handler. */
	if (trap_swallows(thread, signal))
		thread_detour(thread, 0);
	else if (!core_dump_hold_back(thread, signal->si_signo))
		thread_detour(thread, signal->si_signo);
}

static void handle_event_stop(struct thread *thread)
{
	syscalls_mend(thread);
	thread->interrupted = false;
	thread->seen = true;
	sleep_forget(thread);
	core_dump_is_off(thread);
	if (thread->job_stopped)
		blocked_restore_eintr(thread);
	thread_resume(thread);
}

static void handle_clone(struct thread *parent, int event)
{
	struct tracer *tracer = parent->tracer;
	struct thread *child = children_note_clone(parent);
	int status;

	if (!child)
		return;

	pid_t tid = child->tid;
	/* Its parent may be a debugger, whose next call we would not see. */
	bool goes_first = child->process->unwanted && !thread_stops_at_syscalls(parent);

	child->hurried = goes_first;
	if (!goes_first)
		thread_resume(parent);
	if (newborns_take(tracer, tid, &status))
		handle_stop(tracer, tid, status);
	else if (!report_can_come_from(tid))
		tasks_remove(child, TRACERD_END_EXITED, SIGKILL);
	follow_hurried(tracer, tid);
	thread_resume(parent);
	parent->vforking = event == PTRACE_EVENT_VFORK;
}

static void act(struct thread *thread, int event)
{
	const struct driver *driver = thread->space->driver;
	siginfo_t signal = {0};

	if (thread->stop == STOP_SIGNAL &&
	    ptrace(PTRACE_GETSIGINFO, thread->tid, NULL, &signal) < 0) {
		thread->stop = STOP_NONE;
		return;
	}
	if (thread->in_engine && !thread->was_killed) {
		if (!driver->leave(thread, signal.si_signo ? &signal : NULL))
			return;
		thread->in_engine = false;
	}
	if (thread->adopted && driver->stopped)
		driver->stopped(thread);
	NOTIFY(thread, ON_STOP);
	sleepers_remove(thread);
	note_delivery(thread);

	switch (thread->stop) {
	case STOP_SYSCALL_ENTRY:
		syscalls_enter(thread);
		thread_resume(thread);
		break;
	case STOP_SYSCALL_EXIT:
		syscalls_exit(thread);
		thread_resume(thread);
		break;
	case STOP_SIGNAL:
		pass_signal_on(thread, &signal);
		break;
	case STOP_EVENT:
		handle_event_stop(thread);
		break;
	case STOP_TASK:
		handle_clone(thread, event);
		break;
	default:
		children_note_exit(thread);
		break;
	}
}

void thread_revisit_stop(struct thread *thread)
{
	act(thread, 0);
}

/* Returns whether the thread is still in that stop. */
static bool handle_stop(struct tracer *tracer, pid_t tid, int status)
{
	struct thread *thread = thread_find(tracer, tid);

	if (report_event(status) == PTRACE_EVENT_EXEC) {
		children_note_exec(tracer, tid);
	} else if (!thread) {
		return newborns_add(tracer, tid, status);
	} else if (thread_note_stop(thread, status)) {
		act(thread, report_event(status));
	}
	thread = thread_find(tracer, tid);
	return thread && thread->stop != STOP_NONE;
}

static void handle_death(struct tracer *tracer, siginfo_t *report)
{
	struct thread *thread = thread_find(tracer, report->si_pid);

	newborns_take(tracer, report->si_pid, &(int){0});
	report_collect(report->si_pid, WEXITED, report);
	if (thread)
		tasks_remove(thread, TRACERD_END_EXITED,
			     report->si_code == CLD_EXITED ? W_EXITCODE(report->si_status, 0)
							   : report->si_status);
}

static void handle_report(struct tracer *tracer, siginfo_t *report)
{
	pid_t tid = report->si_pid;

	if (report->si_code != CLD_TRAPPED) {
		handle_death(tracer, report);
		return;
	}
	/* A thread that took over the pid in an exec refuses all requests until this is collected.
	 */
	if (report_event(report->si_status) == PTRACE_EVENT_EXEC &&
	    !report_collect(tid, WSTOPPED, report))
		return;
	/* One that stays stopped must be collected. By then it may have been killed, and stop anew.
	 */
	for (int status = report->si_status; handle_stop(tracer, tid, status);
	     status = report->si_status)
		if (!report_collect(tid, WSTOPPED, report) || report->si_status == status)
			break;
}

static void follow_hurried(struct tracer *tracer, pid_t tid)
{
	int64_t until = g_get_monotonic_time() + HURRY_MS * G_TIME_SPAN_MILLISECOND;
	const struct thread *thread;
	siginfo_t report;

	while ((thread = thread_find(tracer, tid)) && thread->hurried &&
	       g_get_monotonic_time() < until) {
		if (report_peek(tid, &report))
			handle_report(tracer, &report);
		else
			report_await(tracer, 1);
	}
}

bool stops_take(struct tracer *tracer, pid_t tid)
{
	siginfo_t report;

	if (!report_peek(tid, &report))
		return false;
	tid = report.si_pid;
	handle_report(tracer, &report);
	follow_hurried(tracer, tid);
	return true;
}
