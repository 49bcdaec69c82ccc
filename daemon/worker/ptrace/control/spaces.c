#include "daemon/worker/ptrace/control/spaces.h"

#include "daemon/worker/ptrace/state/mappings.h"

struct thread *space_pick_thread(const struct space *space)
{
	struct thread *best = NULL;

	FOR_EACH_THREAD (thread, space)
		if (thread->parked && thread->stop == STOP_EVENT &&
		    (!best || (best->call.restarting && !thread->call.restarting)))
			best = thread;
	return best;
}

bool space_open(struct thread *thread)
{
	struct space *space = thread->space;
	g_autoptr(GError) error = NULL;

	maps_refresh(thread, 0, USER_ADDRESS_END);
	space->opened = !space->driver->open || space->driver->open(thread, &error);
	if (space->opened)
		tracer_begin(space->tracer);
	/* A thread that was killed meanwhile is routine. */
	else if (error->code != ERROR_GONE && thread->stop == STOP_EVENT)
		thread_give_up(thread, error->message);
	return space->opened;
}

void space_close(struct space *space)
{
	if (!space->opened)
		return;
	FOR_EACH_THREAD (thread, space)
		space_drop_thread(thread);
	if (space->driver->close)
		space->driver->close(space, space_pick_thread(space));
	space->opened = false;
	space->engine = NULL;
}

void space_start_thread(struct thread *thread)
{
	thread->started = true;
	NOTIFY(thread, ON_START);
	if (!thread->space->announced)
		maps_announce(thread, 0, USER_ADDRESS_END);
	thread->space->announced = true;
}

void space_adopt_thread(struct thread *thread)
{
	if (!thread->started)
		space_start_thread(thread);
	if (!thread->was_adopted)
		NOTIFY(thread, ON_ADOPT);
	thread->adopted = thread->was_adopted = true;
	if (thread->space->driver->adopt)
		thread->space->driver->adopt(thread);
}

void space_drop_thread(struct thread *thread)
{
	if (thread->adopted && thread->space->driver->drop)
		thread->space->driver->drop(thread);
	thread->adopted = thread->in_engine = false;
	thread->engine = NULL;
}
