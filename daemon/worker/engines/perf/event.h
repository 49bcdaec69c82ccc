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

/* What is left of the memory that the worker may lock. */
struct ring_budget {
	uint64_t bytes;
};

struct ring_budget ring_budget_new(const struct job *job);
/* The size for the ring of one among this many threads, leaving some for threads to come. */
size_t ring_budget_share(const struct ring_budget *budget, unsigned threads);

struct ring_wish {
	size_t size;		 /* halved for as long as the kernel refuses it */
	unsigned stack_fraction; /* a sample's stack gets at most the size divided by this */
};

/*
 * Both open the event disabled, and add SAMPLE_BASIC_FIELDS and our clock to `wanted`. The first
 * gives it a ring; with the second it writes to that of `owner`, an event on the same thread.
 */
bool event_open_with_ring(struct event *event, struct thread *thread, struct perf_event_attr wanted,
			  struct ring_wish wish, struct ring_budget *budget, GError **error);
bool event_open_into(struct event *event, struct thread *thread, struct perf_event_attr wanted,
		     const struct event *owner, GError **error);
/* budget may be NULL for an event without a ring. */
void event_close(struct event *event, struct ring_budget *budget);

void event_enable(const struct event *event);
void event_disable(const struct event *event);

struct event_counts {
	uint64_t count;
	uint64_t lost; /* records of this event; 0 before Linux 6.0 */
};

struct event_counts event_read(const struct event *event);
