#include "daemon/worker/engines/x86/watch/watch.h"

#include "daemon/worker/engines/x86/watch/hit.h"
#include "daemon/worker/engines/x86/watch/points.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/record/recorder.h"

#include <sys/syscall.h>

struct watched_space {
	const struct watch_list *list; /* that its threads are armed for; NULL at first */
	/* A library that holds a watch has come or gone while the program ran, and may again. */
	bool is_changing;
};

static DEFINE_PLAIN_PART(struct watched_space, watched_of, space);

static void take(struct perf_buffer *buffer, const struct perf_sample *sample)
{
	struct perf_sample deepened = *sample;
	const struct point *point = points_claim((struct points *)buffer, &deepened);

	if (point)
		hit_record(buffer, &deepened, &point->piece);
}

static void arm(struct thread *thread)
{
	GError *error = NULL;
	struct pieces pieces;

	if (!pieces_from_list(thread_watch_list(thread_watches_of(thread)), &pieces, &error))
		tracer_fail(thread->tracer, error);
	else if (thread->engine && !points_set(thread->engine, &pieces, &error))
		thread_fail(thread, error);
}

/* Only a thread that stops at its calls can be held between a variable's making and its use. */
static void choose_stops(struct space *space)
{
	bool awaits = watched_of(space)->is_changing || watches_are_missing(watches_of(space));

	FOR_EACH_THREAD (thread, space)
		awaits |= thread_watches_of(thread)->lacks_thread_pointer;
	space_follow_calls(space, FOR_ENGINE, awaits);
}

/* No thread stops when a pointer on the way to a watch changes, so that is seen late. */
static void follow_moves(struct thread *thread)
{
	bool lacked_pointer = thread_watches_of(thread)->lacks_thread_pointer;

	if (!thread->engine || !thread_watches_update(thread))
		return;
	arm(thread);
	if (lacked_pointer) {
		choose_stops(thread->space);
		return;
	}
	tracer_warn_once(
		thread->tracer,
		"a pointer on the way to a watch has changed, and the hits around that moment "
		"may be of the old place; --mode exact follows it at once");
	RECORD_EVENT(recorder_of(thread), TRACERD_LOSS, TRACERD_LOSS_SAMPLES, 1, 0);
}

/* Brings the watchpoints of all threads of this one's space up to date. */
static void refresh(struct thread *thread)
{
	struct space *space = thread->space;
	struct watched_space *watched = watched_of(space);

	watches_look_up(thread);
	if (watched->list == watches_of(space)->list || thread->tracer->ending)
		return;
	if (watched->list && !thread->follows_calls) {
		tracer_warn_once(thread->tracer, "a watched library was unloaded or has moved, and "
						 "its first hits in a new place may be missing");
		RECORD_EVENT(recorder_of(thread), TRACERD_LOSS, TRACERD_LOSS_SAMPLES, 1, 0);
	}
	watched->is_changing |=
		watched->list && (watches_of(space)->running || !thread->follows_calls);
	watched->list = watches_of(space)->list;
	FOR_EACH_THREAD (each, space) {
		thread_watches_update(each);
		arm(each);
	}
	choose_stops(space);
}

static void adopt(struct thread *thread)
{
	const struct watched_space *watched = watched_of(thread->space);
	GError *error = NULL;

	if (!watched->list)
		refresh(thread);
	if (thread->tracer->ending)
		return;
	thread->engine = points_new(thread, &error);
	if (error)
		thread_fail(thread, error);
	thread_watches_update(thread);
	arm(thread);
	if (thread_watches_of(thread)->lacks_thread_pointer)
		choose_stops(thread->space);
}

static void drop(struct thread *thread)
{
	if (thread->engine)
		points_free(thread->engine);
	thread->engine = NULL;
}

static void stopped(struct thread *thread)
{
	collector_drain(thread->tracer->engine);
}

/* The loader maps a library in pieces and clears its bss, which is not yet the variable's life. */
static void syscall_exit(struct thread *thread)
{
	if (thread->call.number != SYS_mmap && thread->call.number != SYS_mprotect)
		refresh(thread);
	follow_moves(thread);
}

static void poll_rings(struct tracer *tracer)
{
	collector_drain(tracer->engine);
	FOR_EACH_SPACE (space, tracer) {
		struct thread *thread = space_first_thread(space);

		if (space->opened && !(space->follows_calls & FOR_ENGINE) && thread->engine)
			refresh(thread);
		if (watches_of(space)->has_links)
			FOR_EACH_THREAD (each, space)
				follow_moves(each);
	}
}

static const struct driver watch_driver = {
	.name = "watch",
	.adopt = adopt,
	.drop = drop,
	.stopped = stopped,
	.syscall_exit = syscall_exit,
	.poll = poll_rings,
};

bool watch_run(const struct job *job, GError **error)
{
	return collector_run(&(struct collector){.take = take}, job, &watch_driver, error);
}
