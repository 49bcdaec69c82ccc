/*
 * Hands an engine the perf samples of all threads in order of time. On the way it keeps the
 * mappings current, and records what the kernel dropped.
 */
#pragma once

#include "daemon/worker/engines/perf/event.h"
#include "daemon/worker/engines/perf/record.h"
#include "daemon/worker/engines/perf/stacks.h"
#include "daemon/worker/host/clock.h"

/* One thread's ring. An engine puts it first in its own state of a thread. */
struct perf_buffer {
	struct collector *collector;
	struct thread *thread;
	struct event owner;
	uint64_t lost_recorded;
	uint64_t lost_in_closed; /* by the count of events that have been closed */
	bool was_full;		 /* when it was last drained, so records may be missing */
	bool has_left_image;	 /* by an exec: the mappings that follow are of another space */

	uint64_t head, next_time_ns; /* during a drain */
};

struct collector {
	/* The sample lasts for the call. It must not drain the collector or close a buffer. */
	void (*take)(struct perf_buffer *buffer, const struct perf_sample *sample);
	/* The thread has changed a mapping, which is not yet recorded. May be NULL. */
	void (*before_mapping)(struct perf_buffer *buffer);

	GPtrArray *buffers, *ready;
	int descriptor;
	struct clock_reading anchor;
	double ticks_per_ns;
	union record_buffer current, other;
};

/* As tracer_run(), with the collector as the engine. Only its callbacks need be set. */
bool collector_run(struct collector *collector, const struct job *job, const struct driver *driver,
		   GError **error);
/* Deals with all records that the rings hold now. */
void collector_drain(struct collector *collector);

/* Whether any ring holds a record that is newer than the sample being taken. */
bool collector_has_newer(const struct perf_buffer *buffer);
/* Whether a record that is not yet dealt with maps something over this range of the space. */
bool collector_will_remap(struct collector *collector, const struct space *space, uint64_t start,
			  uint64_t end);

/* Has the tracer call poll() whenever this event's ring wakes its reader. */
void collector_listen(struct collector *collector, const struct event *event);

/* Opens the owner, disabled, which also reports the thread's new mappings. */
bool perf_buffer_open(struct perf_buffer *buffer, struct thread *thread,
		      struct perf_event_attr wanted, struct ring_limits limits, GError **error);
/* Closes an event that writes to the buffer's ring. */
void perf_buffer_close_event(struct perf_buffer *buffer, struct event *event);
/* Disable its events, drain the collector and close the other events first. */
void perf_buffer_close(struct perf_buffer *buffer);

/* Sets the time and CPU of what the thread's stream gets next. */
void perf_buffer_stamp(struct perf_buffer *buffer, const struct perf_sample *sample);

/* Ends the trace with this error, unless it only says that the thread has gone. Takes it. */
void thread_fail(struct thread *thread, GError *error);
