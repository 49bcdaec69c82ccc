#include "daemon/engines/translate/translate.h"

#include "daemon/engines/step/step.h"
#include "daemon/engines/translate/crossing.h"
#include "daemon/engines/translate/hot_paths.h"
#include "daemon/engines/translate/misses.h"
#include "daemon/engines/translate/obstacles.h"
#include "daemon/engines/translate/sections.h"

#include <sys/mman.h>

#define DEFAULT_CACHE_BYTES (UINT64_C(64) << 20)
#define MIN_CACHE_BYTES (UINT64_C(128) << 10)
#define MAX_CACHE_BYTES (UINT64_C(1) << 30)
#define FIRST_AREAS 4
/* Rings shrink as threads multiply, so that each doubling of threads adds about this much. */
#define RING_BUDGET (UINT64_C(16) << 20)
#define MIN_SEGMENTS 2

static size_t code_size(const struct request *request)
{
	uint64_t size = request->cache_size ? request->cache_size : DEFAULT_CACHE_BYTES;

	return TABLES_BYTES +
	       (CLAMP(size, MIN_CACHE_BYTES, MAX_CACHE_BYTES) & -(uint64_t)SEGMENT_BYTES);
}

static bool open_space(struct thread *thread, GError **error)
{
	struct space *space = thread->space;
	struct shared_memory memory;

	FOR_EACH_THREAD (each, space) {
		const char *obstacle = obstacle_in_thread(each);

		if (obstacle)
			return fail(error, ERROR_UNSUPPORTED, "%s", obstacle);
	}
	if (!shared_memory_open(&memory, thread, code_size(thread->tracer->job->request),
				MAX(FIRST_AREAS, space->threads.length), error))
		return false;

	struct lifeline *lifeline = NULL;

	if (thread->tracer->calls_only && !(lifeline = lifeline_new(&memory, error))) {
		shared_memory_close(&memory, thread);
		return false;
	}

	struct host *host = g_new0(struct host, 1);

	cache_init(&host->cache, &memory);
	host->lifeline = lifeline;
	host->cache.lifeline = lifeline ? lifeline_offset(&memory) : 0;
	host->lone_cache = lone_cache_new();
	host->areas = g_ptr_array_new();
	host->free_areas = g_array_new(false, false, sizeof(unsigned));
	space->engine = host;
	if (thread->tracer->follows_calls)
		translator_of(thread)->rings.have_marks = true;
	return true;
}

static void close_space(struct space *space, struct thread *thread)
{
	struct host *host = space->engine;

	lifeline_free(host->lifeline);
	shared_memory_close(&host->cache.memory, thread);
	for (unsigned i = 0; i < host->areas->len; i++)
		munmap(host->areas->pdata[i], AREA_BYTES);
	g_ptr_array_unref(host->areas);
	g_array_unref(host->free_areas);
	g_hash_table_unref(host->lone_cache);
	cache_clear(&host->cache);
	g_free(host);
}

static bool take_area(struct thread *thread, unsigned *area, GError **error)
{
	struct host *host = host_of(thread);
	struct shared_memory *memory = &host->cache.memory;

	if (host->free_areas->len) {
		*area = g_array_index(host->free_areas, unsigned, host->free_areas->len - 1);
		g_array_set_size(host->free_areas, host->free_areas->len - 1);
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

static unsigned ring_segments(const struct thread *thread)
{
	unsigned segments = MAX_SEGMENTS, threads = g_hash_table_size(thread->tracer->threads);

	while (segments > MIN_SEGMENTS &&
	       (uint64_t)segments * SEGMENT_BYTES * threads > 2 * RING_BUDGET)
		segments /= 2;
	return segments;
}

static uint64_t ring_bytes(unsigned segments)
{
	return (uint64_t)segments * SEGMENT_BYTES;
}

static void adopt(struct thread *thread)
{
	struct translator *translator = translator_of(thread);
	struct host *host = host_of(thread);
	const char *obstacle = obstacle_in_registers(thread);
	unsigned area, segments = ring_segments(thread);
	uint64_t limit = gate_memory_limit(thread->tracer->job->gate);
	g_autoptr(GError) error = NULL;

	if (limit && translator->memory + ring_bytes(segments) > limit) {
		fail(&error, ERROR_REFUSED,
		     "the trace needs more memory than the daemon allows it");
		tracer_fail(thread->tracer, g_steal_pointer(&error));
		return;
	}
	if (obstacle || !take_area(thread, &area, &error)) {
		if (obstacle || error->code != ERROR_GONE)
			space_fall_back(thread->space, obstacle ? obstacle : error->message);
		return;
	}

	struct guest *guest = g_new0(struct guest, 1);

	guest->thread = thread;
	guest->area = area;
	guest->ring = rings_take(&translator->rings, thread, host->areas->pdata[area],
				 shared_memory_area_address(&host->cache.memory, area), segments);
	translator->memory += ring_bytes(segments);
	g_hash_table_add(translator->guests, guest);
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
	/* A second SIGKILL can take a thread without its exit stop, and its cursor with it. */
	if (guest->running) {
		bool lost = guest->flavour == FLAVOUR_LOGGING && !ring_is_untouched(guest->ring);

		if (guest->flavour == FLAVOUR_LOGGING)
			guest->cursor = 0;
		crossing_settle(guest);
		if (lost)
			RECORD_EVENT(&thread->recorder, TRACERD_LOSS, TRACERD_LOSS_UNTRACED_CODE, 1,
				     0);
	}
	report_damage(guest);
	misses_stop_listening(guest);
	g_queue_remove(&translator->waiting, guest);
	g_hash_table_remove(translator->guests, guest);
	g_array_append_val(host_of(thread)->free_areas, guest->area);
	translator->memory -= ring_bytes(guest->ring->segments);
	rings_give_back(&translator->rings, guest->ring);
	stepper_clear(&guest->stepper);
	g_free(guest);
}

static const char *syscall_entry(struct thread *thread)
{
	return obstacle_in_call(thread, &host_of(thread)->cache.memory);
}

static void code_changed(struct space *space, uint64_t start, uint64_t end)
{
	struct host *host = space->engine;

	if (!host)
		return;
	sections_forget(&host->cache, start, end);
	if (!cache_forget(&host->cache, start, end))
		return;
	/* A thread that was preempted inside an old block would go on with the old code. */
	FOR_EACH_THREAD (thread, space)
		if (thread->in_engine && thread->stop == STOP_NONE)
			thread_interrupt(thread);
}

static void paused(struct space *space)
{
	struct host *host = space->engine;

	if (host->flush_wanted)
		cache_flush(&host->cache);
	host->flush_wanted = false;
}

static void poll_rings(struct tracer *tracer)
{
	struct translator *translator = tracer->engine;
	g_autoptr(GList) waiting = g_list_copy(translator->waiting.head);
	GHashTableIter iterator;
	void *key;

	g_hash_table_iter_init(&iterator, translator->guests);
	while (g_hash_table_iter_next(&iterator, &key, NULL)) {
		report_damage(key);
		hot_paths_study(key);
	}
	ticks_poll(tracer);
	for (const GList *link = waiting; link; link = link->next) {
		struct guest *guest = link->data;

		if (!guest->ring->awaited || thread_is_held(guest->thread))
			thread_revisit_stop(guest->thread);
	}
}

static void watermark(struct tracer *tracer)
{
	struct translator *translator = tracer->engine;
	GHashTableIter iterator;
	void *key;

	rings_watermark(&translator->rings, tracer->job->writer);
	/* A thread that logs only calls may never finish a segment, and would hold back the next.
	 */
	g_hash_table_iter_init(&iterator, translator->guests);
	while (tracer->calls_only && g_hash_table_iter_next(&iterator, &key, NULL)) {
		struct thread *thread = ((struct guest *)key)->thread;

		if (thread->in_engine && thread->stop == STOP_NONE)
			thread_interrupt(thread);
	}
}

static const struct engine_ops translate_ops = {
	.name = "translate",
	.stops_at_syscalls = true,
	.open = open_space,
	.close = close_space,
	.adopt = adopt,
	.drop = drop,
	.enter = crossing_enter,
	.leave = crossing_leave,
	.stopped = ticks_stopped,
	.syscall_entry = syscall_entry,
	.code_changed = code_changed,
	.paused = paused,
	.poll = poll_rings,
	.spin = misses_serve,
	.watermark = watermark,
};

static bool run(const struct job *job, const struct engine_ops *ops,
		const struct engine_ops *fallback, uint64_t frequency, GError **error)
{
	struct translator translator = {.guests = g_hash_table_new(NULL, NULL), .ticks.timer = -1};

	rings_init(&translator.rings);

	bool done = (!frequency || ticks_open(&translator.ticks, frequency, error)) &&
		    tracer_run(job, ops, fallback, &translator, error);

	ticks_close(&translator.ticks);
	rings_clear(&translator.rings);
	g_hash_table_unref(translator.guests);
	return done;
}

bool translate_run(const struct job *job, GError **error)
{
	return run(job, &translate_ops, &step_ops, 0, error);
}

bool translate_calls(const struct job *job, const char *name, uint64_t frequency, GError **error)
{
	struct engine_ops ops = translate_ops, fallback = step_ops;

	ops.name = fallback.name = name;
	ops.calls_only = fallback.calls_only = true;
	return run(job, &ops, &fallback, frequency, error);
}
