#include "daemon/engines/watch/watch.h"

#include "daemon/engines/perf/sites.h"
#include "daemon/engines/watch/hit.h"
#include "daemon/engines/watch/points.h"
#include "daemon/target/spaces.h"

#include <sys/syscall.h>

struct watched_space {
	GHashTable *sites;
	const struct watch_list *list; /* that the pieces are of; NULL at first */
	struct pieces pieces;
	/* A library that holds a watch has come or gone while the program ran, and may again. */
	bool is_changing;
};

static void take(struct tap *tap, const struct perf_sample *sample)
{
	const struct watched_space *watched = tap->thread->space->engine;
	struct perf_sample deepened = *sample;
	const struct point *point = points_claim((struct points *)tap, &deepened);

	if (point)
		hit_record(tap, watched->sites, &deepened, &point->piece);
}

static void arm(struct thread *thread, const struct pieces *pieces)
{
	GError *error = NULL;

	if (thread->engine && !points_set(thread->engine, pieces, &error))
		thread_give_up(thread, error);
}

/* Brings the watchpoints of all threads of this one's space up to date. */
static void refresh(struct thread *thread)
{
	struct space *space = thread->space;
	struct watched_space *watched = space->engine;
	GError *error = NULL;

	watches_look_up(thread);
	if (watched->list == space->watches.list || thread->tracer->ending)
		return;
	if (watched->list && !thread->follows_calls) {
		tracer_warn_once(thread->tracer, "a watched library was unloaded or has moved, and "
						 "its first hits in a new place may be missing");
		RECORD_EVENT(&thread->recorder, TRACERD_LOSS, TRACERD_LOSS_SAMPLES, 1, 0);
	}
	watched->is_changing |= watched->list && (space->watches.running || !thread->follows_calls);
	watched->list = space->watches.list;
	if (!pieces_from_list(watched->list, &watched->pieces, &error)) {
		tracer_fail(thread->tracer, error);
		return;
	}
	FOR_EACH_THREAD (each, space)
		arm(each, &watched->pieces);
	/* Only a thread that stops at its calls can be held between a library's loading and use. */
	space_follow_calls(space, FOR_ENGINE,
			   watched->is_changing || watches_are_missing(&space->watches));
}

static void adopt(struct thread *thread)
{
	const struct watched_space *watched = thread->space->engine;
	GError *error = NULL;

	if (!watched->list)
		refresh(thread);
	if (thread->tracer->ending)
		return;
	thread->engine = points_new(thread->tracer->engine, thread, &error);
	if (error)
		thread_give_up(thread, error);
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
	feed_drain(thread->tracer->engine);
}

/* The loader maps a library in pieces and clears its bss, which is not yet the variable's life. */
static void syscall_exit(struct thread *thread)
{
	if (thread->call.number != SYS_mmap && thread->call.number != SYS_mprotect)
		refresh(thread);
}

static void poll_rings(struct tracer *tracer)
{
	feed_drain(tracer->engine);
	for (unsigned i = 0; i < tracer->spaces->len && !tracer->ending; i++) {
		const struct space *space = tracer->spaces->pdata[i];
		struct thread *thread = thread_at(space->threads.head);

		if (space->opened && !(space->follows_calls & FOR_ENGINE) && thread->engine)
			refresh(thread);
	}
}

static bool open_space(struct thread *thread, GError **error)
{
	struct watched_space *watched = g_new0(struct watched_space, 1);

	(void)error;
	watched->sites = sites_new();
	thread->space->engine = watched;
	return true;
}

static void close_space(struct space *space, struct thread *thread)
{
	struct watched_space *watched = space->engine;

	(void)thread;
	g_hash_table_unref(watched->sites);
	g_free(watched);
}

static const struct engine_ops watch_ops = {
	.name = "watch",
	.open = open_space,
	.close = close_space,
	.adopt = adopt,
	.drop = drop,
	.stopped = stopped,
	.syscall_exit = syscall_exit,
	.poll = poll_rings,
};

bool watch_run(const struct job *job, GError **error)
{
	struct feed feed = {.take = take};

	if (!feed_open(&feed, job, error))
		return false;

	bool traced = tracer_run(job, &watch_ops, &feed, error);

	feed_close(&feed);
	return traced;
}
