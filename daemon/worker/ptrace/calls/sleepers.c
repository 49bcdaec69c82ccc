#include "daemon/worker/ptrace/calls/sleepers.h"

#include "daemon/worker/ptrace/calls/blocked.h"
#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/calls/sleep.h"
#include "daemon/worker/ptrace/calls/time_left.h"
#include "daemon/worker/ptrace/state/procfs.h"

#define POLL_INTERVAL_US 1000
/* With many sleepers, looking at them takes a tenth of the time at most. */
#define REST_FACTOR 10
/* A thread that is always found in some long transfer is taken in one, which is then finished. */
#define MAX_STIRS 32

struct sleeper {
	bool is_one, was_one;
	unsigned stirs;	 /* how often it was seen to have run */
	uint64_t pc, sp; /* of the call that it was left in */
};

static DEFINE_PLAIN_PART(struct sleeper, sleeper_of, thread);
/* Those that are to be stopped once they stir. */
static DEFINE_PART(GHashTable, watched_of, tracer, g_hash_table_new(NULL, NULL),
		   g_hash_table_unref);
static DEFINE_PLAIN_PART(int64_t, next_look_of, tracer);

bool thread_is_sleeper(const struct thread *thread)
{
	return sleeper_of(thread)->is_one;
}

bool thread_was_sleeper(const struct thread *thread)
{
	return sleeper_of(thread)->was_one;
}

static bool find_call(const struct thread *thread, struct blocked_call *call)
{
	g_autofree char *text = procfs_read_text(thread, "syscall");

	return blocked_call_parse(text, call);
}

/* The worker keeps the timeout of a call that it has woken, and stays that long after a detach. */
static bool can_keep_timeout(struct thread *thread, const struct blocked_call *call)
{
	int64_t timeout = blocked_timeout(thread, call->number, call->arguments);

	if (!timeout || sleeper_of(thread)->stirs)
		return true;
	if (!space_takes_threads(thread->space) && !thread->space->follows_calls)
		return false;

	bool is_known;
	int64_t deadline = sleep_began_us(thread, &is_known) + timeout;

	return is_known && deadline < g_get_monotonic_time() + RELEASE_PATIENCE_US / 2;
}

/* Nothing wakes a thread that waits for a disk or a lock, and its stop comes after the call. */
static bool has_no_sleep_to_spoil(const struct thread *thread, const struct blocked_call *call)
{
	struct task_status status;
	struct blocked_call now;

	if (!procfs_read_status(thread, &status) || status.state == 'D')
		return true;
	/* Such a wait is brief, and may be over. Only a transfer is woken often in one call. */
	return syscall_traits(call->number)->wake == WAKE_UNKNOWN &&
	       (status.state != 'S' || !find_call(thread, &now) ||
		blocked_stop_risk(thread, now.number, now.arguments) == RISK_NONE);
}

static bool may_interrupt(struct thread *thread)
{
	struct blocked_call call;

	if (!find_call(thread, &call))
		return true;

	enum stop_risk risk = blocked_stop_risk(thread, call.number, call.arguments);

	if (!time_left_note(thread, call.number, call.arguments) && risk == RISK_NONE)
		return true;
	if ((sleep_note(thread) == SLEEP_IS_OVER && risk == RISK_TIMEOUT) || risk == RISK_NONE)
		return true;
	sleeper_of(thread)->pc = PC_OF(thread->regs) = call.pc;
	sleeper_of(thread)->sp = SP_OF(thread->regs) = call.sp;
	if (risk == RISK_TIMEOUT)
		return can_keep_timeout(thread, &call);
	if (sleeper_of(thread)->stirs >= MAX_STIRS)
		return !inject_obstacle(thread);
	return has_no_sleep_to_spoil(thread, &call);
}

void thread_stop_harmlessly(struct thread *thread)
{
	const struct call *call = &thread->call;
	const struct space *space = thread->space;

	if (thread->stop != STOP_NONE)
		return;
	if (call->inside) {
		if (blocked_stop_risk(thread, call->number, call->arguments) == RISK_NONE)
			thread_interrupt(thread);
	} else if (thread_stops_at_syscalls(thread) || call->restarting || may_interrupt(thread)) {
		sleep_interrupt(thread);
	} else {
		sleeper_of(thread)->is_one = true;
		if (space_takes_threads(space) || space->follows_calls)
			g_hash_table_add(watched_of(thread->tracer), thread);
	}
}

void space_follow_calls(struct space *space, enum call_interest reason, bool follows)
{
	bool did_follow = space->follows_calls;

	space->follows_calls = (space->follows_calls & ~reason) | (follows ? reason : 0);
	if (did_follow || !follows || space->driver->stops_at_syscalls)
		return;
	FOR_EACH_THREAD (thread, space)
		if (thread->adopted || (thread->started && space->driver->takes_rests))
			thread_stop_harmlessly(thread);
}

static gboolean take_if_stirred(void *key, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *context)
{
	struct thread *thread = key;

	if (sleep_note(thread) == SLEEP_GOES_ON)
		return false;
	sleeper_of(thread)->stirs++;
	if (!may_interrupt(thread))
		return false;
	sleep_interrupt(thread);
	return true;
}

int64_t sleepers_poll(struct tracer *tracer, int64_t now)
{
	if (!g_hash_table_size(watched_of(tracer)) || tracer->ending)
		return INT64_MAX;
	if (now >= *next_look_of(tracer)) {
		g_hash_table_foreach_remove(watched_of(tracer), take_if_stirred, NULL);
		*next_look_of(tracer) =
			now + MAX(POLL_INTERVAL_US, (g_get_monotonic_time() - now) * REST_FACTOR);
	}
	return *next_look_of(tracer);
}

static bool has_run(struct thread *thread)
{
	const struct sleeper *sleeper = sleeper_of(thread);

	if (sleeper->stirs || thread->stop == STOP_TASK)
		return true;
	if (thread->stop == STOP_NONE)
		return sleep_note(thread) != SLEEP_GOES_ON;
	return !registers_are_in_call(&thread->regs) || PC_OF(thread->regs) != sleeper->pc ||
	       SP_OF(thread->regs) != sleeper->sp || !sleep_was_unbroken(thread);
}

void sleepers_remove(struct thread *thread)
{
	if (!sleeper_of(thread)->is_one)
		return;
	g_hash_table_remove(watched_of(thread->tracer), thread);
	if (space_takes_threads(thread->space) && has_run(thread)) {
		NOTIFY(thread, ON_ESCAPE);
		thread->space->has_stale_maps = true;
	}
	*sleeper_of(thread) = (struct sleeper){.was_one = true};
}
