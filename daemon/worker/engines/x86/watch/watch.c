#include "daemon/worker/engines/x86/watch/watch.h"

#include "daemon/worker/engines/x86/watch/hit.h"
#include "daemon/worker/engines/x86/watch/points.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/record/recorder.h"

#include <sys/syscall.h>

struct watched_space {
	const struct watch_list *list; /* that the pieces are of; NULL at first */
	struct pieces pieces;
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

static void arm(struct thread *thread, const struct pieces *pieces)
{
	GError *error = NULL;

	if (thread->engine && !points_set(thread->engine, pieces, &error))
		thread_fail(thread, error);
}

/* Brings the watchpoints of all threads of this one's space up to date. */
static void refresh(struct thread *thread)
{
	struct space *space = thread->space;
	struct watched_space *watched = watched_of(space);
	GError *error = NULL;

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
	if (!pieces_from_list(watched->list, &watched->pieces, &error)) {
		tracer_fail(thread->tracer, error);
		return;
	}
	FOR_EACH_THREAD (each, space)
		arm(each, &watched->pieces);
	/* Only a thread that stops at its calls can be held between a library's loading and use. */
	space_follow_calls(space, FOR_ENGINE,
			   watched->is_changing || watches_are_missing(watches_of(space)));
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
	arm(thread, &watched->pieces);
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
}

static void poll_rings(struct tracer *tracer)
{
	collector_drain(tracer->engine);
	FOR_EACH_SPACE (space, tracer) {
		struct thread *thread = space_first_thread(space);

		if (space->opened && !(space->follows_calls & FOR_ENGINE) && thread->engine)
			refresh(thread);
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
