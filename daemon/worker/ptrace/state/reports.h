/* The kernel's reports of our tracees' stops. A status is waitid()'s si_status. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

#include <sys/wait.h>

static inline int report_event(int status)
{
	return status >> 8;
}

/*
 * A report that has been collected takes its signal with it: if the tracer dies then, the signal is
 * lost. So stops are only looked at, and resuming a thread clears its report. A tid of 0 means any.
 */
bool report_peek(pid_t tid, siginfo_t *report);
/* kind is WEXITED or WSTOPPED. */
bool report_collect(pid_t tid, int kind, siginfo_t *report);
/* Whether this task is our tracee, alive or not yet collected. */
bool report_can_come_from(pid_t tid);
/* Sleeps until there may be a new report. */
void report_await(const struct tracer *tracer, int timeout_ms);

/* Sets thread->stop and reads the registers. Returns false if the thread has died meanwhile. */
bool thread_note_stop(struct thread *thread, int status);
/*
 * Waits for this thread alone, and notes its stop without acting on it. Returns false if it is
 * dying, which the main loop will then see. *signal is 0 but at a signal stop.
 */
bool thread_await_stop(struct thread *thread, int *signal);
