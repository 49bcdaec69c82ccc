/* One perf event on one thread, within the worker's limits on descriptors and locked memory. */
#pragma once

#include "daemon/worker/engines/perf/ring.h"
#include "daemon/worker/ptrace/state/thread.h"

struct event {
	int fd;			     /* -1 if it is closed */
	uint64_t id;		     /* in its samples */
	struct perf_event_attr attr; /* as the kernel has it */
	struct perf_ring ring;	     /* unless it writes to another event's */
};

#define EVENT_CLOSED ((struct event){.fd = -1})

/* The locked memory for the ring of one more thread, leaving some for threads to come. */
size_t ring_share(const struct tracer *tracer);

struct ring_limits {
	size_t size;		 /* halved for as long as the kernel refuses it */
	unsigned stack_fraction; /* a sample's stack gets at most the size divided by this */
};

/*
 * Both open the event disabled, and add SAMPLE_BASIC_FIELDS and our clock to `wanted`. The first
 * gives it a ring; with the second it writes to that of `owner`, an event on the same thread,
 * and joins the group of `leader` unless that is NULL.
 */
bool event_open_with_ring(struct event *event, struct thread *thread, struct perf_event_attr wanted,
			  struct ring_limits limits, GError **error);
bool event_open_into(struct event *event, struct thread *thread, struct perf_event_attr wanted,
		     const struct event *owner, const struct event *leader, GError **error);
void event_close(struct event *event, const struct thread *thread);

void event_enable(const struct event *event);
void event_disable(const struct event *event);

struct event_counts {
	uint64_t count;
	uint64_t lost; /* records of this event; 0 before Linux 6.0 */
};

struct event_counts event_read(const struct event *event);
