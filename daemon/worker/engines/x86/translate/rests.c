#include "daemon/worker/engines/x86/translate/rests.h"

#include "daemon/worker/engines/x86/translate/guest.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/ptrace/control/spaces.h"
#include "daemon/worker/ptrace/state/mappings.h"

void rest_begin(struct tracer *tracer)
{
	tracer->rests = true;
	FOR_EACH_SPACE (space, tracer) {
		struct host *host = space->engine;

		FOR_EACH_THREAD (thread, space) {
			if (is_running_in_cache(thread))
				thread_interrupt(thread);
			if (!space->follows_calls)
				sleepers_remove(thread);
		}
		if (host && !host->cache.memory.is_folded)
			host->fold_wanted = shared_memory_may_fail_calls(&host->cache.memory,
									 space_first_thread(space));
	}
	/* Those that wait for room in their rings. */
	tracer_wake(tracer);
}

void rest_note_stop(struct thread *thread)
{
	if (thread->tracer->rests && host_of(thread)->fold_wanted)
		tracer_request_pause(thread->tracer);
}

void rest_make_room(struct space *space)
{
	struct host *host = space->engine;
	struct thread *chosen = space_pick_thread(space);

	if (!chosen || !host->fold_wanted)
		return;
	host->fold_wanted = false;
	FOR_EACH_THREAD (thread, space)
		space_drop_thread(thread);
	shared_memory_fold(&host->cache.memory, chosen);
}

static void look_at_code(struct thread *thread)
{
	struct space *space = thread->space;
	struct host *host = space->engine;

	maps_refresh(thread, 0, USER_ADDRESS_END);
	if (host)
		native_code_compare(&host->cache.native_code, space, URGENCY_CERTAIN);
}

/* A thread in a call that we follow comes by itself. */
static void call_back(struct thread *thread)
{
	if (!thread->call.inside && !thread->call.restarting && !thread->job_stopped)
		thread_stop_harmlessly(thread);
}

/* A thread runs no more of its code once it is interrupted, so none need be held for the look. */
static void wake(struct space *space, struct thread *any)
{
	const struct host *host = space->engine;

	/* The client takes long over a new library, which should not happen while threads wait. */
	maps_refresh(any, 0, USER_ADDRESS_END);
	FOR_EACH_THREAD (thread, space)
		call_back(thread);
	look_at_code(any);
	if (host && !shared_memory_is_whole(&host->cache.memory, space))
		space_close(space);
	/* Opening needs a descriptor in the target, which no running thread must come across. */
	if (!space->opened)
		tracer_request_pause(space->tracer);
}

void rest_end(struct tracer *tracer)
{
	tracer->rests = false;
	FOR_EACH_SPACE (space, tracer)
		if (space->driver->takes_rests && space_first_thread(space)->started)
			wake(space, space_first_thread(space));
}

bool rest_readmit(struct thread *thread)
{
	if (thread->space->has_stale_maps)
		look_at_code(thread);
	thread->space->has_stale_maps = false;
	return shared_memory_unfold(&host_of(thread)->cache.memory, thread);
}
