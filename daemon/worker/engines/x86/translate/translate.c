#include "daemon/worker/engines/x86/translate/translate.h"

#include "common/cleanup.h"
#include "daemon/worker/engines/x86/translate/bursts.h"
#include "daemon/worker/engines/x86/translate/context_switch.h"
#include "daemon/worker/engines/x86/translate/direct.h"
#include "daemon/worker/engines/x86/translate/hot_paths.h"
#include "daemon/worker/engines/x86/translate/misses.h"
#include "daemon/worker/engines/x86/translate/obstacles.h"
#include "daemon/worker/engines/x86/translate/rests.h"
#include "daemon/worker/engines/x86/translate/sequences.h"
#include "daemon/worker/engines/x86/translate/ticks.h"
#include "daemon/worker/ptrace/calls/sleepers.h"
#include "daemon/worker/ptrace/control/run.h"
#include "daemon/worker/ptrace/control/stops.h"
#include "daemon/worker/ptrace/state/mappings.h"

#include <sys/mman.h>
#include <sys/syscall.h>

/* Rings shrink as threads multiply, so that each doubling of threads adds about this much. */
#define RING_BUDGET (UINT64_C(16) << 20)
/* A longer ring lets a thread run on while its encoder waits for a CPU, if there is one to spare.
 */
#define CROWDED_SEGMENTS 32
/* What is in a ring at the end of a burst is encoded while its thread waits. */
#define BURST_SEGMENTS 16
/* A call that took this long has waited for something. */
#define SLOW_CALL_US 500
/* More address spaces than this take turns to have their code compared. */
#define SPACES_PER_POLL 16

static bool open_space(struct thread *thread, GError **error)
{
	struct space *space = thread->space;
	struct shared_memory memory;

	FOR_EACH_THREAD (each, space) {
		const char *obstacle = obstacle_in_thread(each);

		if (obstacle)
			return fail(error, ERROR_UNSUPPORTED, "%s", obstacle);
	}
	if (!shared_memory_open(&memory, thread, thread->tracer->job->request->cache_size, error))
		return false;

	struct robust_word *robust_word = NULL;

	if (!request_logs_runs(thread->tracer->job->request) &&
	    !(robust_word = robust_word_new(&memory, error))) {
		shared_memory_close(&memory, thread);
		return false;
	}

	struct host *host = g_new0(struct host, 1);

	cache_init(&host->cache, &memory, request_follows_kernel(thread->tracer->job->request));
	host->robust_word = robust_word;
	host->cache.robust_word = robust_word ? robust_word_offset(&memory) : 0;
	host->cache.leaves_trail = translator_of(thread)->timer >= 0;
	host->areas = g_ptr_array_new();
	space->engine = host;
	return true;
}

static void close_space(struct space *space, struct thread *thread)
{
	struct host *host = space->engine;

	bell_free(host->bell);
	robust_word_free(host->robust_word);
	shared_memory_close(&host->cache.memory, thread);
	for (unsigned i = 0; i < host->areas->len; i++)
		munmap(host->areas->pdata[i], AREA_BYTES(host->cache.memory.segments));
	g_ptr_array_unref(host->areas);
	g_queue_clear(&host->free_areas);
	cache_clear(&host->cache);
	g_free(host);
}

static bool take_area(struct thread *thread, unsigned *area, GError **error)
{
	struct host *host = host_of(thread);
	struct shared_memory *memory = &host->cache.memory;

	if (host->free_areas.length) {
		*area = GPOINTER_TO_UINT(g_queue_pop_tail(&host->free_areas));
		return true;
	}
	*area = host->areas->len;
	if (*area == memory->areas && !shared_memory_grow(memory, thread, error))
		return false;

	uint8_t *view = shared_memory_map_area(memory, *area);

	if (!view)
		return fail_errno(error, "the worker cannot map the rings of more threads");
	g_ptr_array_add(host->areas, view);
	return true;
}

static uint64_t ring_bytes(unsigned segments)
{
	return (uint64_t)segments * SEGMENT_BYTES;
}

static unsigned ring_segments(const struct thread *thread, uint64_t limit)
{
	unsigned segments = host_of(thread)->cache.memory.segments,
		 threads = g_hash_table_size(thread->tracer->threads);

	if (threads >= translator_of(thread)->rings.cpus || (limit && limit < 4 * RING_BUDGET))
		segments = MIN(segments, CROWDED_SEGMENTS);
	if (thread->space->driver->takes_rests)
		segments = MIN(segments, BURST_SEGMENTS);
	while (segments > MIN_SEGMENTS && ring_bytes(segments) * threads > 2 * RING_BUDGET)
		segments /= 2;
	return segments;
}

static void adopt(struct thread *thread)
{
	struct translator *translator = translator_of(thread);
	struct host *host = host_of(thread);
	bool has_rested = thread->space->driver->takes_rests;
	const char *obstacle =
		(has_rested || thread_was_sleeper(thread) ? obstacle_in_thread
							  : obstacle_in_registers)(thread);
	uint64_t limit = gate_memory_limit(thread->tracer->job->gate);
	unsigned area, segments = ring_segments(thread, limit);
	g_autoptr(GError) error = NULL;

	if (limit && translator->memory + ring_bytes(segments) > limit) {
		fail(&error, ERROR_REFUSED,
		     "the trace needs more memory than the daemon allows it");
		tracer_fail(thread->tracer, g_steal_pointer(&error));
		return;
	}
	if (obstacle) {
		thread_give_up(thread, obstacle);
		return;
	}
	if (has_rested && !rest_readmit(thread)) {
		space_reopen(thread->space);
		return;
	}
	/* Opened anew, the memory is divided among as many threads as there are. */
	if (!take_area(thread, &area, &error)) {
		if (error->code == ERROR_UNSUPPORTED)
			space_reopen(thread->space);
		else if (error->code != ERROR_GONE)
			thread_give_up(thread, error->message);
		return;
	}
	if (sequences_note_thread(&host->cache, thread))
		maps_forget_code(thread->space, 0, USER_ADDRESS_END);

	struct guest *guest = g_new0(struct guest, 1);

	guest->thread = thread;
	guest->area = area;
	guest->ring = rings_take(&translator->rings, thread, host->areas->pdata[area],
				 shared_memory_area_address(&host->cache.memory, area), segments);
	translator->memory += ring_bytes(segments);
	thread->engine = guest;
}

static void report_damage(const struct guest *guest)
{
	GError *error = NULL;

	if (!guest->ring->damaged)
		return;
	fail(&error, ERROR_FAILED, "process %d has overwritten the ring that its thread %d logs to",
	     guest->thread->process->pid, guest->thread->tid);
	tracer_fail(guest->thread->tracer, error);
}

static void drop(struct thread *thread)
{
	struct translator *translator = translator_of(thread);
	struct guest *guest = thread->engine;

	if (!guest)
		return;
	direct_end_run(guest, NULL);
	/* A second SIGKILL can take a thread without its exit stop, and its cursor with it. */
	if (guest->running) {
		bool lost = guest->flavour == FLAVOUR_LOGGING && !ring_is_untouched(guest->ring);

		if (guest->flavour == FLAVOUR_LOGGING)
			guest->cursor = 0;
		context_settle(guest);
		if (lost)
			RECORD_EVENT(recorder_of(thread), TRACERD_LOSS, TRACERD_LOSS_UNTRACED_CODE,
				     1, 0);
	}
	if (thread->tracer->rests && !thread->tracer->ending)
		hot_paths_update(guest);
	report_damage(guest);
	misses_stop_listening(guest);
	g_queue_push_tail(&host_of(thread)->free_areas, GUINT_TO_POINTER(guest->area));
	translator->memory -= ring_bytes(guest->ring->segments);
	rings_give_back(&translator->rings, guest->ring);
	g_free(guest);
}

static bool is_in_the_way(const struct thread *thread)
{
	return shared_memory_is_in_the_way(&host_of(thread)->cache.memory, thread) ||
	       direct_is_in_the_way(thread);
}

static void syscall_exit(struct thread *thread)
{
	struct cache *cache = &host_of(thread)->cache;
	const struct call *call = &thread->call;
	bool has_waited = call->number == SYS_wait4 || call->number == SYS_waitid ||
			  g_get_monotonic_time() - call->started_us > SLOW_CALL_US;

	if (thread->engine)
		direct_note_call(thread->engine);
	if (sequences_note_thread(cache, thread))
		maps_forget_code(thread->space, 0, USER_ADDRESS_END);
	if (syscall_traits(call->number)->wake != WAKE_UNKNOWN)
		native_code_compare(&cache->native_code, thread->space,
				    has_waited ? URGENCY_HIGH : URGENCY_NORMAL);
}

static void stopped(struct thread *thread)
{
	ticks_stopped(thread);
	rest_note_stop(thread);
	if (thread->stop == STOP_SIGNAL)
		native_code_compare(&host_of(thread)->cache.native_code, thread->space,
				    URGENCY_HIGH);
}

static void code_changed(struct space *space, uint64_t start, uint64_t end)
{
	struct host *host = space->engine;

	if (!host)
		return;
	start &= -PAGE_BYTES;
	end = page_up(end);
	remove_addresses(host->cache.native_code.pages, start, end);
	sequences_forget(&host->cache, start, end);
	if (!cache_forget(&host->cache, start, end))
		return;
	/* A thread that was preempted inside an old block would go on with the old code. */
	FOR_EACH_THREAD (thread, space)
		if (is_running_in_cache(thread))
			thread_interrupt(thread);
}

static void paused(struct space *space)
{
	struct host *host = space->engine;

	if (host->flush_wanted)
		cache_flush(&host->cache);
	host->flush_wanted = false;
	if (space_rests(space))
		rest_make_room(space);
}

static void poll_rings(struct tracer *tracer)
{
	g_autoptr(GPtrArray) due = g_ptr_array_new();
	unsigned turns = 1 + tracer->spaces.length / SPACES_PER_POLL;
	unsigned turn = ((struct translator *)tracer->engine)->polls++ % turns;

	FOR_EACH_TRACEE (thread, tracer) {
		struct guest *guest = thread->engine;

		if (!guest)
			continue;
		report_damage(guest);
		hot_paths_update(guest);
		if (guest->running && thread->space->id % turns == turn)
			native_code_compare(&host_of(thread)->cache.native_code, thread->space,
					    URGENCY_LOW);
		if (guest->waiting &&
		    (!guest->ring->awaited || thread_is_held(thread) || tracer->rests))
			g_ptr_array_add(due, thread);
	}
	ticks_poll(tracer);
	direct_poll(tracer->engine);
	for (unsigned i = 0; i < due->len; i++)
		thread_revisit_stop(due->pdata[i]);
}

static bool spin(struct tracer *tracer)
{
	direct_answer(tracer->engine);
	return misses_serve(tracer);
}

static void watermark(struct tracer *tracer)
{
	rings_watermark(&((struct translator *)tracer->engine)->rings, tracer->job->writer);
	/* A thread that logs only calls may never finish a segment, and would hold it back. */
	FOR_EACH_TRACEE (thread, tracer)
		if (!request_logs_runs(tracer->job->request) && thread->engine &&
		    is_running_in_cache(thread))
			thread_interrupt(thread);
}

static const struct driver translate_driver = {
	.name = "translate",
	.stops_at_syscalls = true,
	.takes_memory = true,
	.remedy = "; --mode step or --mode sample can trace it",
	.vet = obstacle_in_thread,
	.open = open_space,
	.close = close_space,
	.adopt = adopt,
	.drop = drop,
	.enter = context_enter,
	.leave = context_leave,
	.puts_off_stop = direct_puts_off_stop,
	.stopped = stopped,
	.syscall_entry = obstacle_in_call,
	.syscall_exit = syscall_exit,
	.is_in_the_way = is_in_the_way,
	.code_changed = code_changed,
	.paused = paused,
	.poll = poll_rings,
	.spin = spin,
	.watermark = watermark,
};

static bool run(const struct job *job, const struct driver *driver, uint64_t frequency,
		GError **error)
{
	AUTO_CLOSE int timer = frequency ? ticks_open(frequency, error) : -1;
	struct translator translator = {.timer = timer};

	if (frequency && timer < 0)
		return false;
	rings_init(&translator.rings);
	translator.rings.may_doze = driver->takes_rests;
	bool done = tracer_run(job, driver, &translator, error);
	rings_clear(&translator.rings);
	return done;
}

bool translate_run(const struct job *job, GError **error)
{
	return run(job, &translate_driver, 0, error);
}

bool translate_bursts(const struct job *job, GError **error)
{
	/* A tracer that lingers still points to it. */
	static struct driver driver;

	if (job->request->overhead < LEAST_OVERHEAD || job->request->overhead > MOST_OVERHEAD ||
	    job->request->burst_ns > LONGEST_BURST_NS || request_follows_calls(job->request) ||
	    job->request->watch || job->request->trace_after || job->request->trace_for ||
	    job->request->max_records)
		return fail(error, ERROR_USAGE, "the request for bursts is invalid");
	driver = translate_driver;
	driver.name = "bursts";
	driver.stops_at_syscalls = false;
	driver.takes_rests = true;
	driver.keep_time = bursts_keep_time;
	return run(job, &driver, 0, error);
}

bool translate_calls(const struct job *job, const char *engine, uint64_t frequency, GError **error)
{
	/* A tracer that lingers still points to it. */
	static struct driver driver;

	driver = translate_driver;
	driver.name = engine;
	driver.remedy =
		"; --allocations needs --mode step for it, and --mode sample can do without";
	return run(job, &driver, frequency, error);
}
