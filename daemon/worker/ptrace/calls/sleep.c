#include "daemon/worker/ptrace/calls/sleep.h"

#include "common/syscalls.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <sched.h>
#include <string.h>

#define STAT_PROCESSOR 39
/* The scheduler's clock is not slewed as the monotonic one is, by at most half of this part. */
#define DRIFT_DIVISOR 1000
/* How far from our estimate of its deadline a short timeout may expire. */
#define EXPIRY_DOUBT_US 150

struct sleep {
	uint64_t switches;   /* how often it had gone to sleep, or stopped */
	int64_t noted_us;    /* 0 if nothing is known */
	int64_t last_ran_us; /* on the scheduler's clock of that CPU; 0 if the kernel does not tell
			      */
	int cpu;
	int64_t looked_us, interrupted_us; /* 0 unless we have woken it */
};

static DEFINE_PLAIN_PART(struct sleep, sleep_of, thread);

void sleep_forget(struct thread *thread)
{
	sleep_of(thread)->noted_us = 0;
}

static int64_t last_ran_us(const char *sched)
{
	const char *line = sched ? strstr(sched, "\nse.exec_start") : NULL;
	const char *value = line ? strchr(line, ':') : NULL;

	return value ? (int64_t)(g_ascii_strtod(value + 1, NULL) * 1000) : 0;
}

enum sleep_news sleep_note(struct thread *thread)
{
	struct sleep *sleep = sleep_of(thread);
	struct task_status status;

	if (!procfs_read_status(thread, &status) || status.state == 'R' || status.state == 't')
		return SLEEP_IS_OVER;
	if (sleep->noted_us && status.switches == sleep->switches)
		return SLEEP_GOES_ON;

	g_autofree char *sched = procfs_read_text(thread, "sched");

	*sleep = (struct sleep){
		.switches = status.switches,
		.noted_us = g_get_monotonic_time(),
		.last_ran_us = last_ran_us(sched),
		.cpu = (int)procfs_read_stat_field(thread, STAT_PROCESSOR),
	};
	return SLEEP_IS_NEW;
}

bool sleep_was_unbroken(const struct thread *thread)
{
	struct task_status status;

	return sleep_of(thread)->noted_us && procfs_read_status(thread, &status) &&
	       status.switches <= sleep_of(thread)->switches + 1;
}

void sleep_interrupt(struct thread *thread)
{
	struct sleep *sleep = sleep_of(thread);
	int64_t now = g_get_monotonic_time();
	g_autofree char *call = sleep->noted_us && !thread->interrupted
					? procfs_read_text(thread, "syscall")
					: NULL;

	thread_interrupt(thread);
	if (call && blocked_call_parse(call, &(struct blocked_call){0})) {
		sleep->looked_us = now;
		sleep->interrupted_us = g_get_monotonic_time();
	}
}

/*
 * Each CPU's clock leaves out the time that interrupts and the hypervisor took from it, so it can
 * be read only by running there. Returns 0 if we may not.
 */
static int64_t read_clock_of(int cpu)
{
	cpu_set_t before[CPU_MASK_BYTES / sizeof(cpu_set_t)], there[G_N_ELEMENTS(before)] = {0};
	g_autofree char *sched = NULL;

	CPU_SET_S(cpu, sizeof(there), there);
	if (sched_getaffinity(0, sizeof(before), before) < 0 ||
	    sched_setaffinity(0, sizeof(there), there) < 0)
		return 0;
	/* This brings the scheduler's account of us up to date. */
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){0});
	g_file_get_contents("/proc/thread-self/sched", &sched, NULL, NULL);
	sched_setaffinity(0, sizeof(before), before);
	return last_ran_us(sched);
}

int64_t sleep_began_us(const struct thread *thread, bool *is_known)
{
	const struct sleep *sleep = sleep_of(thread);
	int64_t clock = sleep->last_ran_us ? read_clock_of(sleep->cpu) : 0;
	int64_t age = clock ? clock - sleep->last_ran_us : 0;

	*is_known = clock;
	return MIN(sleep->noted_us, g_get_monotonic_time() - (age - age / DRIFT_DIVISOR));
}

/* Our interrupt may have overtaken it. */
static bool was_woken_by_signal(const struct thread *thread)
{
	struct task_status status;

	return thread->stop == STOP_SIGNAL ||
	       (procfs_read_status(thread, &status) &&
		(status.pending | status.own_pending) & ~status.blocked);
}

int64_t sleep_began_call_us(const struct thread *thread, int64_t timeout_us)
{
	const struct sleep *sleep = sleep_of(thread);
	bool is_known;

	if (!sleep->interrupted_us && !was_woken_by_signal(thread))
		return 0;

	int64_t began = sleep_began_us(thread, &is_known), deadline = began + timeout_us;
	bool may_have_expired = timeout_us && deadline > sleep->looked_us - EXPIRY_DOUBT_US &&
				deadline < sleep->interrupted_us + EXPIRY_DOUBT_US;

	return may_have_expired ? 0 : began;
}
