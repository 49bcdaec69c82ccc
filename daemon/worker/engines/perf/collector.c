#include "daemon/worker/engines/perf/collector.h"

#include "common/cleanup.h"
#include "daemon/worker/ptrace/state/mappings.h"
#include "daemon/worker/ptrace/state/procfs.h"
#include "daemon/worker/record/recorder.h"

#include <sched.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#define ANCHOR_LIFE_NS 100000000
#define SHORT_SLICE_NS 100000
/* Of a record, beside its stack. */
#define RECORD_OVERHEAD 512

/*
 * The kernel never waits for us, so we must not wait for a busy thread's time slice to end. Since
 * Linux 6.12 a task that asks for shorter slices runs sooner; its share stays the same.
 */
static void ask_for_short_slices(void)
{
	/* struct sched_attr, whose header clashes with libc's. */
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice, priority;
		uint64_t runtime, deadline, period;
	} attr;

	if (syscall(SYS_sched_getattr, 0, &attr, sizeof(attr), 0) == 0 &&
	    attr.policy == SCHED_OTHER) {
		attr.runtime = SHORT_SLICE_NS;
		syscall(SYS_sched_setattr, 0, &attr, 0);
	}
}

bool collector_open(struct collector *collector, const struct job *job, GError **error)
{
	collector->descriptor = epoll_create1(EPOLL_CLOEXEC);
	if (collector->descriptor < 0)
		return fail_errno(error, "create the worker's event descriptors");
	collector->taps = g_ptr_array_new();
	collector->ready = g_ptr_array_new();
	collector->budget = ring_budget_new(job);
	collector->anchor = clock_read();
	collector->ticks_per_ns =
		(double)clock_calibrate(&collector->anchor).ticks_per_second / 1e9;
	collector->stacks = stacks_new();
	collector->current = g_new(union record_buffer, 1);
	collector->other = g_new(union record_buffer, 1);
	ask_for_short_slices();
	return true;
}

void collector_close(struct collector *collector)
{
	close_fd(&collector->descriptor);
	g_ptr_array_unref(collector->taps);
	g_ptr_array_unref(collector->ready);
	stacks_free(collector->stacks);
	g_free(collector->current);
	g_free(collector->other);
}

size_t collector_share(const struct collector *collector, const struct thread *thread)
{
	return ring_budget_share(&collector->budget, g_hash_table_size(thread->tracer->threads));
}

/* Polling the set is enough to take a ring's wake-up: nobody needs to know which ring it was. */
void collector_listen(struct collector *collector, const struct event *event)
{
	epoll_ctl(collector->descriptor, EPOLL_CTL_ADD, event->fd,
		  &(struct epoll_event){.events = EPOLLIN});
}

bool tap_open(struct tap *tap, struct collector *collector, struct thread *thread,
	      struct perf_event_attr wanted, struct ring_wish wish, GError **error)
{
	*tap = (struct tap){.collector = collector, .thread = thread, .owner = EVENT_CLOSED};
	wanted.mmap = wanted.mmap2 = wanted.mmap_data = true;
	if (!event_open_with_ring(&tap->owner, thread, wanted, wish, &collector->budget, error))
		return false;
	collector_listen(collector, &tap->owner);
	thread->tracer->engine_descriptor = collector->descriptor;
	g_ptr_array_add(collector->taps, tap);
	return true;
}

void tap_close_event(struct tap *tap, struct event *event)
{
	tap->lost_in_closed += event_read(event).lost;
	event_close(event, &tap->collector->budget);
}

static void record_loss(struct tap *tap, uint64_t count)
{
	tap->lost_recorded += count;
	RECORD_EVENT(recorder_of(tap->thread), TRACERD_LOSS, TRACERD_LOSS_SAMPLES, count, 0);
}

/* The kernel reports a loss only ahead of the next record that fits, and there may be none. */
void tap_close(struct tap *tap)
{
	bool has_counts = tap->owner.attr.read_format & PERF_FORMAT_LOST;

	g_ptr_array_remove_fast(tap->collector->taps, tap);
	tap_close_event(tap, &tap->owner);
	if (tap->lost_in_closed > tap->lost_recorded)
		record_loss(tap, tap->lost_in_closed - tap->lost_recorded);
	else if (!has_counts && tap->was_full)
		record_loss(tap, 1);
}

static void stamp(struct tap *tap, uint64_t time_ns)
{
	struct collector *collector = tap->collector;
	struct recorder *recorder = recorder_of(tap->thread);

	if (time_ns > collector->anchor.raw_ns + ANCHOR_LIFE_NS)
		collector->anchor = clock_read();

	double elapsed =
		(double)(int64_t)(time_ns - collector->anchor.raw_ns) * collector->ticks_per_ns;

	stream_stamp(recorder->stream, collector->anchor.ticks + (int64_t)elapsed, recorder->cpu);
}

void tap_stamp(struct tap *tap, const struct perf_sample *sample)
{
	recorder_of(tap->thread)->cpu = sample->cpu;
	stamp(tap, sample->time_ns);
}

uint64_t tap_snapshot(struct tap *tap, const struct perf_sample *sample)
{
	return stacks_snapshot(tap->collector->stacks, tap->thread, &sample->regs, sample->stack,
			       sample->stack_size);
}

/* On overlayfs and btrfs, perf and /proc give a file different numbers. Clients go by /proc. */
static void number_as_proc_does(struct thread *thread, struct tracerd_mapping *mapping)
{
	g_auto(MapsFile) file = maps_file_open(procfs_open_descriptor(thread, "maps", O_RDONLY));
	struct tracerd_mapping line;

	while (maps_file_next(&file, &line) && line.path && line.start <= mapping->start) {
		if (line.end > mapping->start && strcmp(line.path, mapping->path) == 0) {
			mapping->device = line.device;
			mapping->inode = line.inode;
		}
	}
}

static void take_mapping(struct tap *tap, struct tracerd_mapping *mapping)
{
	if (tap->collector->before_mapping)
		tap->collector->before_mapping(tap);
	/* Its syscalls say the same, and more. */
	if (tap->thread->follows_calls)
		return;
	if (mapping->inode && mapping->flags & TRACERD_MAPPING_EXECUTE)
		number_as_proc_does(tap->thread, mapping);
	stamp(tap, tap->next_time_ns);
	maps_add_merged(tap->thread, mapping);
	stacks_forget_mappings(tap->collector->stacks);
}

static void take_record(struct tap *tap, const struct perf_event_header *record)
{
	struct tracerd_mapping mapping;
	struct perf_sample sample;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		if (record_parse_sample(record, tap->owner.attr.sample_type, &sample))
			tap->collector->take(tap, &sample);
		break;
	case PERF_RECORD_MMAP2:
		if (record_parse_mapping(record, &mapping))
			take_mapping(tap, &mapping);
		break;
	case PERF_RECORD_LOST:
		record_loss(tap, record_lost_count(record));
		/* Some may have been of mappings. */
		maps_refresh(tap->thread, 0, USER_ADDRESS_END);
		break;
	case PERF_RECORD_THROTTLE:
		RECORD_EVENT(recorder_of(tap->thread), TRACERD_LOSS, TRACERD_LOSS_THROTTLED, 1, 0);
		break;
	default:
		break;
	}
}

/* False if the tap has no more records for this drain. */
static bool look_ahead(struct tap *tap)
{
	const struct perf_ring *ring = &tap->owner.ring;

	if (ring->tail == tap->head)
		return false;
	tap->next_time_ns = record_time(perf_ring_record(ring, ring->tail, tap->collector->other),
					tap->owner.attr.sample_type);
	return true;
}

static void find_ready_taps(struct collector *collector)
{
	for (unsigned i = 0; i < collector->taps->len; i++) {
		struct tap *tap = collector->taps->pdata[i];
		const struct perf_ring *ring = &tap->owner.ring;

		tap->head = perf_ring_head(ring);
		if (!look_ahead(tap))
			continue;
		tap->was_full = ring->size - (tap->head - ring->tail) <
				tap->owner.attr.sample_stack_user + RECORD_OVERHEAD;
		g_ptr_array_add(collector->ready, tap);
	}
}

static unsigned find_earliest(const GPtrArray *ready)
{
	struct tap *const *taps = (struct tap *const *)ready->pdata;
	unsigned earliest = 0;

	for (unsigned i = 1; i < ready->len; i++)
		if (taps[i]->next_time_ns < taps[earliest]->next_time_ns)
			earliest = i;
	return earliest;
}

void collector_drain(struct collector *collector)
{
	find_ready_taps(collector);
	if (collector->ready->len)
		stacks_forget_mappings(collector->stacks);
	while (collector->ready->len) {
		unsigned index = find_earliest(collector->ready);
		struct tap *tap = collector->ready->pdata[index];
		struct perf_ring *ring = &tap->owner.ring;

		take_record(tap, perf_ring_record(ring, ring->tail, collector->current));
		perf_ring_advance(ring);
		if (!look_ahead(tap))
			g_ptr_array_remove_index_fast(collector->ready, index);
	}
}

bool collector_has_newer(const struct tap *tap)
{
	const struct collector *collector = tap->collector;
	const struct perf_ring *own = &tap->owner.ring;

	if (own->tail + perf_ring_record(own, own->tail, collector->other)->size !=
	    perf_ring_head(own))
		return true;
	for (unsigned i = 0; i < collector->taps->len; i++) {
		const struct perf_ring *ring =
			&((struct tap *)collector->taps->pdata[i])->owner.ring;

		if (ring != own && ring->tail != perf_ring_head(ring))
			return true;
	}
	return false;
}

static bool will_remap(struct collector *collector, const struct perf_ring *ring, uint64_t start,
		       uint64_t end)
{
	struct tracerd_mapping mapping;

	for (uint64_t at = ring->tail, head = perf_ring_head(ring); at < head;) {
		const struct perf_event_header *record =
			perf_ring_record(ring, at, collector->other);

		if (record_parse_mapping(record, &mapping) && mapping.start < end &&
		    mapping.end > start)
			return true;
		at += record->size;
	}
	return false;
}

bool collector_will_remap(struct collector *collector, const struct space *space, uint64_t start,
			  uint64_t end)
{
	for (unsigned i = 0; i < collector->taps->len; i++) {
		const struct tap *tap = collector->taps->pdata[i];

		if (tap->thread->space == space &&
		    will_remap(collector, &tap->owner.ring, start, end))
			return true;
	}
	return false;
}

void thread_fail(struct thread *thread, GError *error)
{
	/* A thread that is no longer the user's ends the trace early, but well. */
	if (error->code == ERROR_GONE || !thread_probe(thread))
		g_error_free(error);
	else
		tracer_fail(thread->tracer, error);
}
