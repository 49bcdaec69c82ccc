#include "daemon/worker/engines/perf/collector.h"

#include "common/cleanup.h"
#include "common/kernel.h"
#include "daemon/worker/ptrace/control/run.h"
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

bool collector_run(struct collector *collector, const struct job *job, const struct driver *driver,
		   GError **error)
{
	AUTO_CLOSE int descriptor = collector->descriptor = epoll_create1(EPOLL_CLOEXEC);
	G_GNUC_UNUSED g_autoptr(GPtrArray) buffers = collector->buffers = g_ptr_array_new();
	G_GNUC_UNUSED g_autoptr(GPtrArray) ready = collector->ready = g_ptr_array_new();

	if (descriptor < 0)
		return fail_errno(error, "create the worker's event descriptors");
	collector->anchor = clock_read();
	collector->ticks_per_ns =
		(double)clock_calibrate(&collector->anchor).ticks_per_second / 1e9;
	ask_for_short_slices();
	return tracer_run(job, driver, collector, error);
}

/* Polling the set is enough to take a ring's wake-up: nobody needs to know which ring it was. */
void collector_listen(struct collector *collector, const struct event *event)
{
	epoll_ctl(collector->descriptor, EPOLL_CTL_ADD, event->fd,
		  &(struct epoll_event){.events = EPOLLIN});
}

bool perf_buffer_open(struct perf_buffer *buffer, struct thread *thread,
		      struct perf_event_attr wanted, struct ring_limits limits, GError **error)
{
	struct collector *collector = thread->tracer->engine;

	*buffer = (struct perf_buffer){
		.collector = collector, .thread = thread, .owner = EVENT_CLOSED};
	wanted.mmap = wanted.mmap2 = wanted.mmap_data = wanted.comm = wanted.comm_exec = true;
	if (!event_open_with_ring(&buffer->owner, thread, wanted, limits, error))
		return false;
	collector_listen(collector, &buffer->owner);
	thread->tracer->engine_descriptor = collector->descriptor;
	g_ptr_array_add(collector->buffers, buffer);
	return true;
}

void perf_buffer_close_event(struct perf_buffer *buffer, struct event *event)
{
	buffer->lost_in_closed += event_read(event).lost;
	event_close(event, buffer->thread);
}

static void record_loss(struct perf_buffer *buffer, uint64_t count)
{
	buffer->lost_recorded += count;
	RECORD_EVENT(recorder_of(buffer->thread), TRACERD_LOSS, TRACERD_LOSS_SAMPLES, count, 0);
}

/* The kernel reports a loss only ahead of the next record that fits, and there may be none. */
void perf_buffer_close(struct perf_buffer *buffer)
{
	bool has_counts = buffer->owner.attr.read_format & PERF_FORMAT_LOST;

	g_ptr_array_remove_fast(buffer->collector->buffers, buffer);
	perf_buffer_close_event(buffer, &buffer->owner);
	if (buffer->lost_in_closed > buffer->lost_recorded)
		record_loss(buffer, buffer->lost_in_closed - buffer->lost_recorded);
	else if (!has_counts && buffer->was_full)
		record_loss(buffer, 1);
}

static void stamp(struct perf_buffer *buffer, uint64_t time_ns)
{
	struct collector *collector = buffer->collector;
	struct recorder *recorder = recorder_of(buffer->thread);

	if (time_ns > collector->anchor.raw_ns + ANCHOR_LIFE_NS)
		collector->anchor = clock_read();

	double elapsed =
		(double)(int64_t)(time_ns - collector->anchor.raw_ns) * collector->ticks_per_ns;

	stream_stamp(recorder->stream, collector->anchor.ticks + (int64_t)elapsed, recorder->cpu);
}

void perf_buffer_stamp(struct perf_buffer *buffer, const struct perf_sample *sample)
{
	recorder_of(buffer->thread)->cpu = sample->cpu;
	stamp(buffer, sample->time_ns);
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

static void take_mapping(struct perf_buffer *buffer, struct tracerd_mapping *mapping)
{
	if (buffer->collector->before_mapping)
		buffer->collector->before_mapping(buffer);
	/* Its syscalls say the same, and more. */
	if (buffer->thread->follows_calls)
		return;
	if (mapping->inode && mapping->flags & TRACERD_MAPPING_EXECUTE)
		number_as_proc_does(buffer->thread, mapping);
	stamp(buffer, buffer->next_time_ns);
	maps_add_merged(buffer->thread, mapping);
	stacks_forget_mappings(buffer->thread->tracer);
}

static void take_record(struct perf_buffer *buffer, const struct perf_event_header *record)
{
	struct tracerd_mapping mapping;
	struct perf_sample sample;

	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		if (record_parse_sample(record, buffer->owner.attr.sample_type, &sample))
			buffer->collector->take(buffer, &sample);
		break;
	/* The events are closed at the exec's stop, before any of the new image has run. */
	case PERF_RECORD_COMM:
		buffer->has_left_image |= !!(record->misc & PERF_RECORD_MISC_COMM_EXEC);
		break;
	case PERF_RECORD_MMAP2:
		if (!buffer->has_left_image && record_parse_mapping(record, &mapping))
			take_mapping(buffer, &mapping);
		break;
	case PERF_RECORD_LOST:
		record_loss(buffer, record_lost_count(record));
		/* Some may have been of mappings. */
		maps_refresh(buffer->thread, 0, USER_ADDRESS_END);
		break;
	case PERF_RECORD_THROTTLE:
		RECORD_EVENT(recorder_of(buffer->thread), TRACERD_LOSS, TRACERD_LOSS_THROTTLED, 1,
			     0);
		break;
	default:
		break;
	}
}

/* False if the buffer has no more records for this drain. */
static bool look_ahead(struct perf_buffer *buffer)
{
	const struct perf_ring *ring = &buffer->owner.ring;

	if (ring->tail == buffer->head)
		return false;
	buffer->next_time_ns =
		record_time(perf_ring_record(ring, ring->tail, &buffer->collector->other),
			    buffer->owner.attr.sample_type);
	return true;
}

static void find_ready_buffers(struct collector *collector)
{
	for (unsigned i = 0; i < collector->buffers->len; i++) {
		struct perf_buffer *buffer = collector->buffers->pdata[i];
		const struct perf_ring *ring = &buffer->owner.ring;

		buffer->head = perf_ring_head(ring);
		if (!look_ahead(buffer))
			continue;
		buffer->was_full = ring->size - (buffer->head - ring->tail) <
				   buffer->owner.attr.sample_stack_user + RECORD_OVERHEAD;
		g_ptr_array_add(collector->ready, buffer);
		stacks_forget_mappings(buffer->thread->tracer);
	}
}

static unsigned find_earliest(const GPtrArray *ready)
{
	struct perf_buffer *const *buffers = (struct perf_buffer *const *)ready->pdata;
	unsigned earliest = 0;

	for (unsigned i = 1; i < ready->len; i++)
		if (buffers[i]->next_time_ns < buffers[earliest]->next_time_ns)
			earliest = i;
	return earliest;
}

void collector_drain(struct collector *collector)
{
	find_ready_buffers(collector);
	while (collector->ready->len) {
		unsigned index = find_earliest(collector->ready);
		struct perf_buffer *buffer = collector->ready->pdata[index];
		struct perf_ring *ring = &buffer->owner.ring;

		take_record(buffer, perf_ring_record(ring, ring->tail, &collector->current));
		perf_ring_advance(ring);
		if (!look_ahead(buffer))
			g_ptr_array_remove_index_fast(collector->ready, index);
	}
}

bool collector_has_newer(const struct perf_buffer *buffer)
{
	struct collector *collector = buffer->collector;
	const struct perf_ring *own = &buffer->owner.ring;

	if (own->tail + perf_ring_record(own, own->tail, &collector->other)->size !=
	    perf_ring_head(own))
		return true;
	for (unsigned i = 0; i < collector->buffers->len; i++) {
		const struct perf_ring *ring =
			&((struct perf_buffer *)collector->buffers->pdata[i])->owner.ring;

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
			perf_ring_record(ring, at, &collector->other);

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
	for (unsigned i = 0; i < collector->buffers->len; i++) {
		const struct perf_buffer *buffer = collector->buffers->pdata[i];

		if (buffer->thread->space == space &&
		    will_remap(collector, &buffer->owner.ring, start, end))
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
