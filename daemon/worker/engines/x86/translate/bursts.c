#include "daemon/worker/engines/x86/translate/bursts.h"

#include "daemon/worker/engines/x86/translate/rests.h"
#include "daemon/worker/engines/x86/translate/spacing.h"
#include "daemon/worker/engines/x86/translate/translate.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <math.h>

/* Counting goes on until it has had this long with no stop, but gives up on cold code. */
#define CLEAN_PACE_US 500
#define LONGEST_PACE_US 2000
/* A shorter stay is mostly the stop at its end, for which the thread is charged so much. */
#define SHORTEST_STAY_NS 60000
#define SHORTEST_STAY_INSTRUCTIONS 2000
#define STOP_NS 6000
/* Many short bursts give good shares. Once there are enough, longer ones show larger caches. */
#define FIRST_LENGTH_US 2000
#define LONGEST_LENGTH_US 20000
#define ENOUGH_BURSTS 256
/* All of a burst takes about so many times as long as its logging. */
#define COST_PER_LENGTH 2
#define LEAST_QUOTA_SEGMENTS 12
#define START_UP_US 100000
/* What a thread loses by a stop, beside the worker's own time. */
#define STOP_US 30
#define WARN_AFTER_US (5 * G_USEC_PER_SEC)

enum stage_of_burst {
	RESTING,
	PACING,
	LOGGING,
	ENDING, /* some threads have yet to leave the cache */
};

struct bursts {
	enum stage_of_burst stage;
	uint64_t number;
	int64_t began_us, due_us, started_us, paced_until_us, length_us;
	uint64_t paced, paced_ns;
	uint64_t quota; /* of segments, for each ring */
	uint64_t user_ns, user_ns_at_end;
	struct costs costs;
	uint64_t cpu_us; /* ours, when the job last began to rest */
};

struct in_burst {
	uint64_t window; /* plus 1; 0 if none is open */
	uint64_t cpu_ns; /* at the start of its stay in counting code */
};

static DEFINE_PLAIN_PART(struct bursts, bursts_of, tracer);
static DEFINE_PLAIN_PART(struct in_burst, in_burst, thread);
/* Plus 1, as last read. */
static DEFINE_PLAIN_PART(uint64_t, user_ns_of, process);

static void note_user_time(const struct thread *thread)
{
	uint64_t *known = user_ns_of(thread->process), now = procfs_read_user_ns(thread) + 1;

	if (*known && now > *known)
		bursts_of(thread->tracer)->user_ns += now - *known;
	*known = MAX(*known, now);
}

/* One whose stream can take an event, or NULL. */
static struct thread *native_thread(const struct tracer *tracer)
{
	FOR_EACH_TRACEE (thread, tracer)
		if (thread->started && !thread->in_engine)
			return thread;
	return NULL;
}

static void note_user_times(const struct tracer *tracer)
{
	FOR_EACH_SPACE (space, tracer)
		if (space_first_thread(space)->started)
			note_user_time(space_first_thread(space));
}

static void close_window(struct thread *thread)
{
	struct in_burst *own = in_burst(thread);
	struct recorder *recorder = recorder_of(thread);

	if (own->window)
		STREAM_EVENT(recorder->stream, TRACERD_WINDOW_END, own->window - 1);
	own->window = 0;
	recorder->is_paused = true;
}

static void charge_background(struct tracer *tracer, int64_t now)
{
	struct bursts *bursts = bursts_of(tracer);
	struct costs *costs = &bursts->costs;
	uint64_t cpu = link_cpu_time_us(tracer->job->link);

	costs->elapsed = (double)(now - bursts->began_us);
	*(costs->elapsed < START_UP_US ? &costs->start_up : &costs->background) +=
		(double)(cpu - MIN(cpu, bursts->cpu_us));
	bursts->cpu_us = cpu;
}

static void publish_totals(struct tracer *tracer)
{
	const struct bursts *bursts = bursts_of(tracer);
	const struct costs *costs = &bursts->costs;
	struct link *link = tracer->job->link;

	link_set_footer(link, "bursts", json_integer((json_int_t)bursts->number));
	link_set_footer(link, "user_ns", json_integer((json_int_t)bursts->user_ns));
	link_set_footer(link, "cost_ns",
			json_integer(llround(
				1000 * (costs->start_up + costs->background + costs->bursts))));
}

static void schedule(struct tracer *tracer, int64_t now)
{
	const struct request *request = tracer->job->request;
	struct bursts *bursts = bursts_of(tracer);
	const struct translator *translator = tracer->engine;
	struct costs costs = bursts->costs;
	double overhead = (double)request->overhead / 1e6;
	int64_t wall = g_get_real_time();

	bursts->length_us =
		request->burst_ns
			? (int64_t)(request->burst_ns / 1000)
			: llround(MIN(FIRST_LENGTH_US *
					      sqrt(MAX((double)bursts->number / ENOUGH_BURSTS, 1)),
				      LONGEST_LENGTH_US));
	costs.elapsed = (double)(now - bursts->began_us);
	costs.bytes = (double)link_bytes_sent(tracer->job->link);
	costs.busy_threads = (double)bursts->user_ns / 1000 / MAX(costs.elapsed, 1);
	costs.of_next_burst = costs.of_next_burst ?: (double)(COST_PER_LENGTH * bursts->length_us);
	bursts->quota = UINT32_MAX;
	if (!request->burst_ns)
		bursts->quota = MAX(LEAST_QUOTA_SEGMENTS,
				    llround(COST_PER_LENGTH * (double)bursts->length_us / 1e6 *
					    BYTES_PER_SECOND_OF_COST *
					    (double)translator->rings.segments_logged /
					    MAX(costs.bytes, 1)));
	bursts->due_us = now + spacing_next(&costs, overhead, wall) - wall;
	if (costs.elapsed > WARN_AFTER_US && costs.background > overhead * costs.elapsed)
		tracer_warn_once(tracer,
				 "the trace costs more than --overhead, as the job stops often "
				 "between bursts: at each signal, new thread and new process");
}

static void begin_burst(struct tracer *tracer, int64_t now)
{
	struct bursts *bursts = bursts_of(tracer);
	struct thread *thread = native_thread(tracer);

	if (!thread) {
		schedule(tracer, now);
		return;
	}
	charge_background(tracer, now);
	note_user_times(tracer);
	bursts->stage = PACING;
	bursts->started_us = now;
	bursts->paced = bursts->paced_ns = 0;
	recorder_stamp(recorder_of(thread));
	STREAM_EVENT(recorder_of(thread)->stream, TRACERD_BURST_START, bursts->number,
		     bursts->user_ns);
	rest_end(tracer);
	bursts->paced_until_us = g_get_monotonic_time() + LONGEST_PACE_US;
	bursts->due_us = bursts->paced_until_us;
}

static void begin_logging(struct tracer *tracer, int64_t now)
{
	struct bursts *bursts = bursts_of(tracer);

	bursts->stage = LOGGING;
	bursts->due_us = now + bursts->length_us;
	FOR_EACH_TRACEE (thread, tracer)
		if (is_running_in_cache(thread))
			thread_interrupt(thread);
	rings_wake_encoders(&((struct translator *)tracer->engine)->rings);
}

static void end_burst(struct tracer *tracer)
{
	struct bursts *bursts = bursts_of(tracer);
	struct costs *costs = &bursts->costs;

	bursts->stage = ENDING;
	rest_begin(tracer);
	/* Now, as most threads run natively long before the last has had a CPU to stop on. */
	note_user_times(tracer);
	bursts->user_ns_at_end = bursts->user_ns;

	double took = (double)(g_get_monotonic_time() - bursts->started_us);

	costs->bursts += took;
	costs->of_next_burst += (took - costs->of_next_burst) / MIN((double)bursts->number + 1, 16);
	bursts->cpu_us = link_cpu_time_us(tracer->job->link);
}

/* No thread is in the cache. */
static void conclude(struct thread *thread)
{
	struct tracer *tracer = thread->tracer;
	struct bursts *bursts = bursts_of(tracer);

	FOR_EACH_TRACEE (each, tracer)
		if (each->started)
			close_window(each);
	recorder_stamp(recorder_of(thread));
	STREAM_EVENT(recorder_of(thread)->stream, TRACERD_BURST_END, bursts->number,
		     bursts->user_ns_at_end, bursts->paced, bursts->paced_ns);
	bursts->number++;
	bursts->stage = RESTING;
}

static bool any_in_cache(const struct tracer *tracer)
{
	FOR_EACH_TRACEE (thread, tracer)
		if (thread->in_engine)
			return true;
	return false;
}

int64_t bursts_keep_time(struct tracer *tracer, int64_t now_us)
{
	struct bursts *bursts = bursts_of(tracer);
	struct thread *thread;

	if (bursts->stage == ENDING) {
		if (any_in_cache(tracer) || !(thread = native_thread(tracer)))
			return INT64_MAX;
		conclude(thread);
		charge_background(tracer, now_us);
		schedule(tracer, now_us);
	}
	if (now_us < bursts->due_us)
		return bursts->due_us;
	if (bursts->stage == RESTING)
		begin_burst(tracer, now_us);
	else if (bursts->stage == PACING)
		begin_logging(tracer, now_us);
	else
		end_burst(tracer);
	return now_us;
}

enum flavour bursts_flavour(const struct tracer *tracer)
{
	return bursts_of(tracer)->stage == PACING ? FLAVOUR_COUNTING : FLAVOUR_LOGGING;
}

bool bursts_admit(struct guest *guest)
{
	struct thread *thread = guest->thread;
	struct bursts *bursts = bursts_of(thread->tracer);
	struct in_burst *own = in_burst(thread);
	struct recorder *recorder = recorder_of(thread);

	if (bursts->stage == LOGGING && !own->window && !guest->running) {
		own->window = bursts->number + 1;
		guest->ring->last_segment = guest->ring->consumed + bursts->quota;
		recorder->is_paused = false;
		recorder_stamp(recorder);
		STREAM_EVENT(recorder->stream, TRACERD_WINDOW_START, bursts->number,
			     1000 * bursts->length_us);
	} else if (bursts->stage == LOGGING && ring_is_used_up(guest->ring)) {
		end_burst(thread->tracer);
	}
	return !thread->tracer->rests;
}

/* The wall clock would count the time for which another task has had the CPU. */
static uint64_t cpu_ns_of(const struct thread *thread)
{
	g_autofree char *text = procfs_read_text(thread, "schedstat");

	return g_ascii_strtoull(text, NULL, 10);
}

void bursts_begin_count(struct guest *guest)
{
	struct thread *thread = guest->thread;
	struct bursts *bursts = bursts_of(thread->tracer);

	in_burst(thread)->cpu_ns = cpu_ns_of(thread);
	if (bursts->paced_ns / 1000 < CLEAN_PACE_US)
		bursts->due_us =
			MIN(g_get_monotonic_time() + CLEAN_PACE_US, bursts->paced_until_us);
}

void bursts_end_count(struct guest *guest, uint64_t instructions)
{
	struct bursts *bursts = bursts_of(guest->thread->tracer);
	int64_t took = (int64_t)(cpu_ns_of(guest->thread) - in_burst(guest->thread)->cpu_ns);

	if (took < SHORTEST_STAY_NS || instructions < SHORTEST_STAY_INSTRUCTIONS)
		return;
	bursts->paced += instructions;
	bursts->paced_ns += took - STOP_NS;
}

static void begin(const struct notice *n)
{
	struct bursts *bursts = bursts_of(n->tracer);

	bursts->began_us = g_get_monotonic_time();
	charge_background(n->tracer, bursts->began_us);
	schedule(n->tracer, bursts->began_us);
}

static void start_thread(const struct notice *n)
{
	recorder_of(n->thread)->is_paused = true;
	if (!*user_ns_of(n->thread->process))
		note_user_time(n->thread);
}

static void count_stop(const struct notice *n)
{
	if (bursts_of(n->tracer)->stage == RESTING)
		bursts_of(n->tracer)->costs.background += STOP_US;
}

static void leave_window(const struct notice *n)
{
	if (n->tracer->rests)
		close_window(n->thread);
}

static void leave(const struct notice *n)
{
	if (n->thread->process->threads == 1 || n->tracer->ending)
		note_user_time(n->thread);
}

static void end_thread(const struct notice *n)
{
	close_window(n->thread);
	FOR_EACH_TRACEE (other, n->tracer)
		if (other->started && other != n->thread)
			return;
	/* The next program of an exec begins at rest. */
	if (!n->tracer->rests)
		end_burst(n->tracer);
	if (bursts_of(n->tracer)->stage == ENDING)
		conclude(n->thread);
	charge_background(n->tracer, g_get_monotonic_time());
	schedule(n->tracer, g_get_monotonic_time());
	publish_totals(n->tracer);
}

static bool is_wanted(const struct request *request)
{
	return request->mode == MODE_BURSTS;
}

const struct observer bursts_observer = {
	.is_wanted = is_wanted,
	.on[ON_BEGIN] = begin,
	.on[ON_START] = start_thread,
	.on[ON_STOP] = count_stop,
	.on[ON_RESUME] = leave_window,
	.on[ON_LEAVE] = leave,
	.on[ON_END] = end_thread,
};
