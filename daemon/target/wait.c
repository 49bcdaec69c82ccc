#include "daemon/target/wait.h"

#include "common/cleanup.h"
#include "daemon/target/debuggers.h"
#include "daemon/target/locality.h"
#include "daemon/target/procfs.h"
#include "daemon/target/sleepers.h"
#include "daemon/target/spaces.h"
#include "daemon/target/stops.h"
#include "daemon/target/tasks.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#define CHORES_INTERVAL_US 20000
#define WATERMARK_INTERVAL_US 500000
/* A sweep asks after every thread, and a stop costs more than this many such questions. */
#define THREADS_PER_STOP 16
#define HURRY_US 10000
#define VIGIL_US 50
#define FREE_VIGILS 4
#define STOPS_PER_VIGIL 64

bool wait_open(struct tracer *tracer, GError **error)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	tracer->child_signals = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
	tracer->wakeups = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	return (tracer->child_signals >= 0 && tracer->wakeups >= 0) ||
	       fail_errno(error, "create the worker's event descriptors");
}

void wait_close(struct tracer *tracer)
{
	close_fd(&tracer->child_signals);
	close_fd(&tracer->wakeups);
}

void tracer_wake(struct tracer *tracer)
{
	eventfd_write(tracer->wakeups, 1);
}

static bool wait_now(idtype_t type, pid_t tid, int options, siginfo_t *report)
{
	report->si_pid = 0;
	return waitid(type, tid, report, options | __WALL | WNOHANG) == 0 && report->si_pid;
}

/*
 * A report that has been collected takes its signal with it: if the tracer dies then, the signal is
 * lost. So stops are only looked at. Resuming a thread clears its report.
 */
static bool peek(idtype_t type, pid_t tid, siginfo_t *report)
{
	return wait_now(type, tid, WEXITED | WSTOPPED | WNOWAIT, report);
}

static void sleep_until(struct tracer *tracer, int64_t now, int64_t until, bool only_children)
{
	struct pollfd sources[] = {
		{.fd = tracer->child_signals, .events = POLLIN},
		{.fd = tracer->wakeups, .events = POLLIN},
		/* It may stay readable once it has said to stop. */
		{.fd = tracer->ending ? -1 : link_descriptor(tracer->job->link), .events = POLLIN},
		{.fd = tracer->engine_descriptor, .events = POLLIN},
	};
	struct timespec timeout = {.tv_nsec = CLAMP(until - now, 0, CHORES_INTERVAL_US) * 1000};
	struct signalfd_siginfo ignored;

	if (ppoll(sources, only_children ? 1 : G_N_ELEMENTS(sources), &timeout, NULL) <= 0)
		return;
	if (sources[0].revents)
		(void)!read(tracer->child_signals, &ignored, sizeof(ignored));
	if (sources[1].revents || sources[2].revents || sources[3].revents)
		tracer->next_chores_us = 0;
}

static void handle_one_report(struct tracer *tracer, siginfo_t *report)
{
	pid_t tid = report->si_pid;

	if (report->si_code != CLD_TRAPPED) {
		wait_now(P_PID, tid, WEXITED, report);
		tasks_note_death(tracer, tid, report);
		return;
	}
	/* A thread that took over the pid in an exec refuses all requests until this is collected.
	 */
	if (stops_event(report->si_status) == PTRACE_EVENT_EXEC &&
	    !wait_now(P_PID, tid, WSTOPPED, report))
		return;
	/* One that stays stopped must be collected. By then it may have been killed, and stop anew.
	 */
	for (int status = report->si_status; stops_handle(tracer, tid, status);
	     status = report->si_status)
		if (!wait_now(P_PID, tid, WSTOPPED, report) || report->si_status == status)
			break;
}

static void follow_hurried(struct tracer *tracer, pid_t tid)
{
	int64_t now = g_get_monotonic_time(), until = now + HURRY_US;
	const struct thread *thread;
	siginfo_t report;

	while ((thread = tasks_find(tracer, tid)) && thread->hurried &&
	       (now = g_get_monotonic_time()) < until) {
		if (peek(P_PID, tid, &report))
			handle_one_report(tracer, &report);
		else
			sleep_until(tracer, now, until, true);
	}
}

static void handle_report(struct tracer *tracer, siginfo_t *report)
{
	pid_t tid = report->si_pid;

	handle_one_report(tracer, report);
	follow_hurried(tracer, tid);
}

void wait_hurry(struct thread *thread)
{
	thread->hurried = true;
	follow_hurried(thread->tracer, thread->tid);
}

bool wait_has_report(void)
{
	return peek(P_ALL, 0, &(siginfo_t){0});
}

void wait_take_stops(struct tracer *tracer)
{
	siginfo_t report;

	for (unsigned left = g_hash_table_size(tracer->threads); left && peek(P_ALL, 0, &report);
	     left--)
		handle_report(tracer, &report);
}

bool wait_has_signal_stop(const struct thread *thread)
{
	siginfo_t report;

	return peek(P_PID, thread->tid, &report) && report.si_code == CLD_TRAPPED &&
	       report.si_status < NSIG;
}

/* waitid() always favours the same threads, which could keep the others waiting for ever. */
static void sweep(struct tracer *tracer)
{
	tracer->stops_since_sweep = 0;
	if (g_hash_table_size(tracer->threads) < 2)
		return;

	unsigned count;
	g_autofree void **tids = g_hash_table_get_keys_as_array(tracer->threads, &count);
	siginfo_t report;

	for (unsigned i = 0; i < count; i++)
		if (peek(P_PID, GPOINTER_TO_INT(tids[i]), &report))
			handle_report(tracer, &report);
}

void wait_interrupt_at(struct thread *thread, int64_t time_us)
{
	if (time_us)
		g_hash_table_add(thread->tracer->timed, thread);
	else if (thread->interrupt_at_us)
		g_hash_table_remove(thread->tracer->timed, thread);
	thread->interrupt_at_us = time_us;
}

/* Returns when the next one is due. */
static int64_t fire_timers(struct tracer *tracer, int64_t now)
{
	int64_t next = INT64_MAX;
	GHashTableIter iterator;
	void *key;

	g_hash_table_iter_init(&iterator, tracer->timed);
	while (g_hash_table_iter_next(&iterator, &key, NULL)) {
		struct thread *thread = key;

		if (thread->interrupt_at_us > now) {
			next = MIN(next, thread->interrupt_at_us);
			continue;
		}
		thread->interrupt_at_us = 0;
		g_hash_table_iter_remove(&iterator);
		thread_interrupt(thread);
	}
	return next;
}

static void do_chores(struct tracer *tracer, int64_t now)
{
	eventfd_t ignored;

	tracer->next_chores_us = now + CHORES_INTERVAL_US;
	eventfd_read(tracer->wakeups, &ignored);
	if (tracer->lingering)
		return;
	debuggers_poll(tracer, now);
	if (link_should_stop(tracer->job->link))
		tracer->ending = true;
	if (!tracer->ending && windows_are_over(&tracer->windows))
		tracer_end(tracer, "windows", NULL);
	if (tracer->ops->poll)
		tracer->ops->poll(tracer);
	locality_poll(tracer);
	spaces_poll(tracer);
	if (now < tracer->next_watermark_us || !tracer->trace_started || tracer->ending)
		return;
	tracer->next_watermark_us = now + WATERMARK_INTERVAL_US;
	tasks_probe_unwatched(tracer);
	if (tracer->ops->watermark)
		tracer->ops->watermark(tracer);
	else
		writer_watermark(tracer->job->writer, ticks_now());
}

/*
 * Waking the worker's CPU takes longer than most syscalls or a single step, so after a stop the
 * worker stays awake for the next. Where that keeps failing, as on a full machine, it is seldom
 * tried.
 */
static void plan_vigil(struct tracer *tracer, int64_t stopped_at)
{
	if (stopped_at < tracer->vigil_until_us)
		tracer->vain_vigils = 0;
	if (++tracer->vain_vigils <= FREE_VIGILS || tracer->vain_vigils % STOPS_PER_VIGIL == 0)
		tracer->vigil_until_us = g_get_monotonic_time() + VIGIL_US;
	else
		tracer->vigil_until_us = 0;
}

void wait_for_anything(struct tracer *tracer)
{
	int64_t now = g_get_monotonic_time(), next_timer = fire_timers(tracer, now);
	int64_t next_look = sleepers_poll(tracer, now);
	siginfo_t report;

	next_timer = MIN(next_timer, next_look);
	if (now >= tracer->next_chores_us)
		do_chores(tracer, now);
	else if (tracer->stops_since_sweep > g_hash_table_size(tracer->threads) / THREADS_PER_STOP)
		sweep(tracer);
	else if (peek(P_ALL, 0, &report)) {
		tracer->stops_since_sweep++;
		handle_report(tracer, &report);
		plan_vigil(tracer, now);
	} else if ((!tracer->ops->spin || !tracer->ops->spin(tracer)) &&
		   now >= tracer->vigil_until_us)
		sleep_until(tracer, now, MIN(next_timer, tracer->next_chores_us), false);
}

bool wait_for_thread(struct thread *thread, int *signal)
{
	int64_t last_check = g_get_monotonic_time();
	struct task_status status;
	siginfo_t report;

	while (!peek(P_PID, thread->tid, &report)) {
		int64_t now = g_get_monotonic_time();

		/* A dead leader is not reported while other threads wait to be collected. */
		if (now - last_check > CHORES_INTERVAL_US) {
			if (!procfs_read_status(thread, &status) || status.state == 'Z')
				return false;
			last_check = now;
		}
		sleep_until(thread->tracer, now, INT64_MAX, true);
	}
	if (report.si_code != CLD_TRAPPED || stops_event(report.si_status) == PTRACE_EVENT_EXIT ||
	    stops_event(report.si_status) == PTRACE_EVENT_EXEC ||
	    !stops_note(thread, report.si_status))
		return false;
	*signal = thread->stop == STOP_SIGNAL ? report.si_status : 0;
	return true;
}

bool wait_can_hear_from(pid_t tid)
{
	siginfo_t report;

	return waitid(P_PID, tid, &report, WEXITED | WSTOPPED | WNOWAIT | WNOHANG | __WALL) == 0;
}
