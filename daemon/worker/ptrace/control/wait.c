#include "daemon/worker/ptrace/control/wait.h"

#include "daemon/worker/ptrace/calls/debuggers.h"
#include "daemon/worker/ptrace/calls/sleep.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/ptrace/control/newborns.h"
#include "daemon/worker/ptrace/control/stops.h"
#include "daemon/worker/ptrace/state/mappings.h"
#include "daemon/worker/ptrace/state/reports.h"

#include <poll.h>
#include <sys/eventfd.h>

#define POLL_INTERVAL_US 20000
/* Each waking counts against a job that has no core to spare. */
#define RESTING_POLL_INTERVAL_US 250000
#define PROBE_INTERVAL_US 500000
/* With very many threads, the periodic work must not crowd their stops out. */
#define REST_FACTOR 4
/* A sweep asks after every thread, and a stop costs more than this many such questions. */
#define THREADS_PER_STOP 16
#define SPIN_US 50
#define FREE_SPINS 4
#define STOPS_PER_SPIN 64

struct loop {
	unsigned stops_since_sweep, vain_spins;
	int64_t spin_until_us, next_poll_us, next_probe_us;
};

static DEFINE_PLAIN_PART(struct loop, loop_of, tracer);

static int64_t poll_interval_us(const struct tracer *tracer)
{
	return tracer->rests && tracer->has_begun && !tracer->ending && !tracer->holding &&
			       !tracer->pause_requested && !debuggers_callers(tracer)->len
		       ? RESTING_POLL_INTERVAL_US
		       : POLL_INTERVAL_US;
}

static void sleep_until(struct tracer *tracer, int64_t now, int64_t until)
{
	struct pollfd sources[] = {
		{.fd = tracer->child_signals, .events = POLLIN},
		{.fd = tracer->wakeups, .events = POLLIN},
		/* It may stay readable once it has said to stop. */
		{.fd = tracer->ending ? -1 : link_descriptor(tracer->job->link), .events = POLLIN},
		{.fd = tracer->engine_descriptor, .events = POLLIN},
	};
	struct timespec timeout = {.tv_nsec =
					   CLAMP(until - now, 0, poll_interval_us(tracer)) * 1000};

	if (ppoll(sources, G_N_ELEMENTS(sources), &timeout, NULL) <= 0)
		return;
	if (sources[0].revents)
		report_await(tracer, 0);
	if (sources[1].revents || sources[2].revents || sources[3].revents)
		loop_of(tracer)->next_poll_us = 0;
}

/* waitid() always favours the same threads, which could keep the others waiting for ever. */
static void sweep(struct tracer *tracer)
{
	loop_of(tracer)->stops_since_sweep = 0;
	if (g_hash_table_size(tracer->threads) < 2)
		return;

	unsigned count;
	g_autofree void **tids = g_hash_table_get_keys_as_array(tracer->threads, &count);

	for (unsigned i = 0; i < count; i++)
		stops_take(tracer, GPOINTER_TO_INT(tids[i]));
}

/* A thread that is inside an engine cannot speak for its space. */
static void refresh_stale_maps(struct tracer *tracer)
{
	FOR_EACH_TRACEE (thread, tracer) {
		if (!thread->space->has_stale_maps)
			break;
		if (!thread->started || thread->in_engine)
			continue;
		thread->space->has_stale_maps = false;
		maps_refresh(thread, 0, USER_ADDRESS_END);
	}
}

/* Where no system call is seen, nor is one that changes a thread's owner, or puts it to sleep. */
static void look_at_unwatched(struct tracer *tracer)
{
	FOR_EACH_TRACEE (thread, tracer) {
		if ((!thread->space->opened && !space_rests(thread->space)) ||
		    thread->space->driver->stops_at_syscalls)
			break;
		thread_probe(thread);
		sleep_note(thread);
	}
}

static void do_periodic_work(struct tracer *tracer, int64_t now)
{
	struct loop *loop = loop_of(tracer);
	eventfd_t ignored;

	eventfd_read(tracer->wakeups, &ignored);
	newborns_release_orphans(tracer, now);
	if (tracer->lingering)
		return;
	debuggers_poll(tracer, now);
	tracer->ending |= link_should_stop(tracer->job->link);
	if (tracer->driver->poll)
		tracer->driver->poll(tracer);
	if (tracer->ending || !tracer->has_begun)
		return;
	refresh_stale_maps(tracer);
	tracer_notify(tracer, ON_POLL, (struct notice){0});
	if (now >= loop->next_probe_us) {
		loop->next_probe_us = now + PROBE_INTERVAL_US;
		look_at_unwatched(tracer);
	}
}

/*
 * Waking the worker's CPU takes longer than most syscalls or a single step, so after a stop the
 * worker stays awake for the next. Where that keeps failing, as on a full machine, it is seldom
 * tried.
 */
static void plan_spin(struct loop *loop, int64_t stopped_at)
{
	if (stopped_at < loop->spin_until_us)
		loop->vain_spins = 0;
	if (++loop->vain_spins <= FREE_SPINS || loop->vain_spins % STOPS_PER_SPIN == 0)
		loop->spin_until_us = g_get_monotonic_time() + SPIN_US;
	else
		loop->spin_until_us = 0;
}

void wait_for_anything(struct tracer *tracer)
{
	struct loop *loop = loop_of(tracer);
	int64_t now = g_get_monotonic_time(), next_timer = threads_interrupt_due(tracer, now);
	int64_t next_look = sleepers_poll(tracer, now);

	if (tracer->driver->keep_time && tracer->has_begun && !tracer->ending) {
		int64_t due = tracer->driver->keep_time(tracer, now);

		next_timer = MIN(next_timer, due);
	}
	if (now >= loop->next_poll_us) {
		do_periodic_work(tracer, now);
		loop->next_poll_us = now + MAX(poll_interval_us(tracer),
					       (g_get_monotonic_time() - now) * REST_FACTOR);
	} else if (loop->stops_since_sweep >
		   g_hash_table_size(tracer->threads) / THREADS_PER_STOP) {
		sweep(tracer);
	} else if (stops_take(tracer, 0)) {
		loop->stops_since_sweep++;
		plan_spin(loop, now);
	} else if ((!tracer->driver->spin || !tracer->driver->spin(tracer)) &&
		   now >= loop->spin_until_us) {
		sleep_until(tracer, now, MIN(MIN(next_timer, next_look), loop->next_poll_us));
	}
}

void wait_take_stops(struct tracer *tracer)
{
	for (unsigned left = g_hash_table_size(tracer->threads); left && stops_take(tracer, 0);
	     left--)
		continue;
}

void wait_for_many(struct tracer *tracer)
{
	wait_for_anything(tracer);
	wait_take_stops(tracer);
}
