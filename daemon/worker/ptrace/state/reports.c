#include "daemon/worker/ptrace/state/reports.h"

#include "daemon/worker/ptrace/state/procfs.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define DEAD_LEADER_POLL_MS 20

bool report_collect(pid_t tid, int kind, siginfo_t *report)
{
	report->si_pid = 0;
	return waitid(tid ? P_PID : P_ALL, tid, report, kind | __WALL | WNOHANG) == 0 &&
	       report->si_pid;
}

bool report_peek(pid_t tid, siginfo_t *report)
{
	return report_collect(tid, WEXITED | WSTOPPED | WNOWAIT, report);
}

bool report_can_come_from(pid_t tid)
{
	siginfo_t report;

	return waitid(P_PID, tid, &report, WEXITED | WSTOPPED | WNOWAIT | WNOHANG | __WALL) == 0;
}

void report_await(const struct tracer *tracer, int timeout_ms)
{
	struct signalfd_siginfo ignored;

	if (poll(&(struct pollfd){tracer->child_signals, POLLIN, 0}, 1, timeout_ms) > 0)
		(void)!read(tracer->child_signals, &ignored, sizeof(ignored));
}

static enum stop classify(struct thread *thread, int status)
{
	switch (report_event(status)) {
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

bool thread_note_stop(struct thread *thread, int status)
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

bool thread_await_stop(struct thread *thread, int *signal)
{
	int64_t last_check = g_get_monotonic_time();
	struct task_status status;
	siginfo_t report;

	while (!report_peek(thread->tid, &report)) {
		int64_t now = g_get_monotonic_time();

		/* A dead leader is not reported while other threads wait to be collected. */
		if (now - last_check > DEAD_LEADER_POLL_MS * G_TIME_SPAN_MILLISECOND) {
			if (!procfs_read_status(thread, &status) || status.state == 'Z')
				return false;
			last_check = now;
		}
		report_await(thread->tracer, DEAD_LEADER_POLL_MS);
	}
	if (report.si_code != CLD_TRAPPED || report_event(report.si_status) == PTRACE_EVENT_EXIT ||
	    report_event(report.si_status) == PTRACE_EVENT_EXEC ||
	    !thread_note_stop(thread, report.si_status))
		return false;
	*signal = thread->stop == STOP_SIGNAL ? report.si_status : 0;
	return true;
}
