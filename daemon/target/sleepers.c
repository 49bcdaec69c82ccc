#include "daemon/target/sleepers.h"

#include "daemon/target/blocked.h"
#include "daemon/target/inject.h"
#include "daemon/target/procfs.h"
#include "daemon/target/wait.h"

#define POLL_INTERVAL_US 1000
/* With many sleepers, looking at them takes a tenth of the time at most. */
#define REST_FACTOR 10
/* A thread that is always found in some long transfer is taken in one, which is then finished. */
#define MAX_STIRS 32

static bool find_call(const struct thread *thread, struct blocked_call *call)
{
	g_autofree char *text = procfs_read_text(thread, "syscall");

	return blocked_call_parse(text, call);
}

/* The worker keeps the timeout of a call that it has woken, and stays that long after a detach. */
static bool can_keep_timeout(struct thread *thread, const struct blocked_call *call)
{
	int64_t timeout = blocked_timeout(thread, call->number, call->arguments);

	if (!timeout || thread->sleeper.stirs)
		return true;
	if (!thread->space->ops->enter && !thread->space->follows_calls)
		return false;

	int64_t began = sleep_began_us(thread);

	return began < thread->sleep.noted_us &&
	       began + timeout < g_get_monotonic_time() + RELEASE_PATIENCE_US / 2;
}

static bool may_interrupt(struct thread *thread)
{
	struct blocked_call call;
	struct task_status status;

	if (!find_call(thread, &call))
		return true;

	enum stop_risk risk = blocked_stop_risk(thread, call.number, call.arguments);

	blocked_note_time_left(thread, call.number, call.arguments);
	if (risk == RISK_NONE && !thread->time_left.address)
		return true;
	sleep_note(thread);
	if (risk == RISK_NONE || (risk == RISK_TIMEOUT && thread->sleep.is_over))
		return true;
	thread->regs.rip = call.pc;
	thread->regs.rsp = call.sp;
	if (risk == RISK_TIMEOUT)
		return can_keep_timeout(thread, &call);
	if (thread->sleeper.stirs >= MAX_STIRS)
		return !inject_obstacle(thread);
	/* Nothing wakes a thread that waits for a disk, and its stop comes after the call. */
	return procfs_read_status(thread, &status) && status.state == 'D';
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
		thread_interrupt(thread);
	} else {
		thread->sleeper.is_one = true;
		if (space->ops->enter || space->follows_calls)
			g_hash_table_add(thread->tracer->sleepers, thread);
	}
}

static gboolean take_if_stirred(void *key, G_GNUC_UNUSED void *value, G_GNUC_UNUSED void *context)
{
	struct thread *thread = key;

	if (!sleep_note(thread))
		return false;
	thread->sleeper.stirs++;
	if (!may_interrupt(thread))
		return false;
	thread_interrupt(thread);
	return true;
}

int64_t sleepers_poll(struct tracer *tracer, int64_t now)
{
	if (!g_hash_table_size(tracer->sleepers) || tracer->ending)
		return INT64_MAX;
	if (now >= tracer->next_sleepers_us) {
		g_hash_table_foreach_remove(tracer->sleepers, take_if_stirred, NULL);
		tracer->next_sleepers_us =
			now + MAX(POLL_INTERVAL_US, (g_get_monotonic_time() - now) * REST_FACTOR);
	}
	return tracer->next_sleepers_us;
}

static bool has_run(struct thread *thread)
{
	if (thread->sleeper.stirs)
		return true;
	if (thread->stop == STOP_NONE)
		return sleep_note(thread);
	return (int64_t)thread->regs.orig_rax < 0 || !sleep_was_unbroken(thread);
}

void sleepers_remove(struct thread *thread)
{
	if (!thread->sleeper.is_one)
		return;
	g_hash_table_remove(thread->tracer->sleepers, thread);
	if (thread->space->ops->enter && has_run(thread)) {
		recorder_stamp(&thread->recorder);
		RECORD_EVENT(&thread->recorder, TRACERD_LOSS, TRACERD_LOSS_UNTRACED_CODE, 1,
			     thread->regs.rip);
		thread->space->has_stale_maps = true;
	}
	thread->was_sleeper = true;
	thread->sleeper.is_one = false;
	thread->sleeper.stirs = 0;
}
