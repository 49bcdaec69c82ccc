#include "daemon/worker/ptrace/control/core_dump.h"

#include "daemon/worker/ptrace/state/procfs.h"

static DEFINE_PLAIN_PART(int, signal_of, space);

static bool dumps_core(const struct thread *thread, int signal)
{
	uint64_t by_default =
		CRASH_SIGNALS | signal_bit(SIGQUIT) | signal_bit(SIGXCPU) | signal_bit(SIGXFSZ);
	struct task_status status;

	return by_default & signal_bit(signal) && procfs_read_status(thread, &status) &&
	       !((status.caught | status.ignored) & signal_bit(signal));
}

bool core_dump_hold_back(struct thread *thread, int signal)
{
	struct space *space = thread->space;

	if ((space->threads.length == 1 && !tracer_is_observed(thread->tracer, ON_CORE_DUMP)) ||
	    !space->opened || !space->driver->enter || space->dumping || thread->tracer->ending ||
	    !dumps_core(thread, signal))
		return false;
	space->dumping = thread;
	*signal_of(space) = signal;
	tracer_request_pause(thread->tracer);
	return true;
}

void core_dump_go_ahead(struct space *space)
{
	struct thread *thread = space->dumping;

	if (!thread || thread->stop != STOP_SIGNAL)
		return;
	NOTIFY(thread, ON_CORE_DUMP);
	thread_detour(thread, *signal_of(space));
}

void core_dump_is_off(struct thread *thread)
{
	if (thread->space->dumping != thread)
		return;
	thread->space->dumping = NULL;
	/* Its end resumes all threads that are parked. */
	tracer_request_pause(thread->tracer);
}
