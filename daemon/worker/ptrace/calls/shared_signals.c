#include "daemon/worker/ptrace/calls/shared_signals.h"

#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/ptrace/state/reports.h"

#include <sys/syscall.h>

/* The signal that has been handed to the thread, and not yet delivered. */
static DEFINE_PLAIN_PART(siginfo_t, handed_of, thread);

static bool is_one_of(int number, const int *numbers)
{
	while (*numbers && *numbers != number)
		numbers++;
	return *numbers;
}

#define IS_ONE_OF(number, ...) is_one_of(number, (const int[]){__VA_ARGS__, 0})

bool signal_may_be_shared(const siginfo_t *signal)
{
	return signal->si_code != SI_TKILL &&
	       !(signal->si_code > 0 &&
		 IS_ONE_OF(signal->si_signo, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS));
}

bool signal_was_taken_by_sibling(const struct thread *thread)
{
	siginfo_t report;

	if (thread->process->signals != thread->signals_before)
		return true;
	FOR_EACH_THREAD (sibling, thread->space)
		if (sibling != thread && report_peek(sibling->tid, &report) &&
		    report.si_code == CLD_TRAPPED && report.si_status < NSIG &&
		    ptrace(PTRACE_GETSIGINFO, sibling->tid, NULL, &report) == 0 &&
		    signal_may_be_shared(&report))
			return true;
	return false;
}

/* A child's signal is for the thread that forked it, and a CPU timer's for the one that runs. */
bool signal_is_for_main_thread(const struct thread *thread, const siginfo_t *signal)
{
	if (thread->tid == thread->process->pid)
		return false;
	/* The kernel sends these two to the calling thread, in the name of its process. */
	if (signal->si_code == SI_USER)
		return !IS_ONE_OF(signal->si_signo, SIGPIPE, SIGXFSZ);
	return signal->si_code == SI_KERNEL &&
	       IS_ONE_OF(signal->si_signo, SIGALRM, SIGINT, SIGQUIT, SIGHUP, SIGTSTP, SIGWINCH);
}

bool signal_offer(struct thread *main_thread, const siginfo_t *signal)
{
	const struct call *call = &main_thread->call;
	struct task_status status;

	if (main_thread->stop != STOP_NONE || main_thread->job_stopped ||
	    handed_of(main_thread)->si_signo || !(call->inside || call->restarting) ||
	    call->is_compat || syscall_traits(call->number)->wake == WAKE_UNKNOWN ||
	    call->number == SYS_rt_sigtimedwait || !procfs_read_status(main_thread, &status) ||
	    status.state == 'D' ||
	    !(status.caught & ~status.blocked & ~status.own_pending & signal_bit(signal->si_signo)))
		return false;
	*handed_of(main_thread) = *signal;
	main_thread->owed_signal = signal->si_signo;
	if (call->inside && status.state != 't')
		thread_interrupt(main_thread);
	return true;
}

void signal_withdraw_offer(struct thread *main_thread)
{
	main_thread->owed_signal = handed_of(main_thread)->si_signo = 0;
}

/* A signal that is passed at a syscall stop is sent anew, as the kernel's own. */
void signal_restore_sender(struct thread *thread, siginfo_t *signal)
{
	siginfo_t *handed = handed_of(thread);

	if (thread->owed_signal || handed->si_signo != signal->si_signo ||
	    signal->si_code != SI_KERNEL)
		return;
	*signal = *handed;
	handed->si_signo = 0;
	ptrace(PTRACE_SETSIGINFO, thread->tid, NULL, signal);
}
