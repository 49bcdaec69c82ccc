/* An address space. A vfork child shares its parent's. */
#pragma once

#include "daemon/worker/ptrace/state/maps.h"
#include "daemon/worker/ptrace/state/tracer.h"

/* Why threads stop at system calls that their driver would let pass. */
enum call_interest {
	FOR_ENGINE = 1,
	FOR_DEBUGGERS = 2,
	FOR_LOADER = 4,	 /* whose libraries may show that there will be a debugger */
	FOR_SIGNALS = 8, /* an ignored one can wake a thread that then never stops for it */
};

struct space {
	struct tracer *tracer;
	GList in_tracer;
	const struct driver *driver;
	void *engine;
	GData *parts;

	uint32_t id;
	int memory; /* /proc/PID/mem, from the first stop that passes the gate */
	struct maps maps;
	GQueue threads;
	_Atomic bool was_shared; /* by two threads, at any time */
	bool has_stale_maps;	 /* a thread has made calls unseen */
	bool opened, announced, is_released;
	unsigned follows_calls; /* enum call_interest; it holds from each thread's next stop */

	struct thread *dumping; /* its signal is about to dump core */
	bool reopens;		/* the engine is closed and opened again at the next pause */
	pid_t makes_way_for;	/* and this thread makes its call in between; or 0 */
};

static inline void *item_at(const GList *link)
{
	return link ? link->data : NULL;
}

/* The present space may not be removed inside the loop. */
#define FOR_EACH_SPACE(name, tracer)                                         \
	for (struct space * (name) = item_at((tracer)->spaces.head); (name); \
	     (name) = item_at((name)->in_tracer.next))

static inline struct thread *space_first_thread(const struct space *space)
{
	return space->threads.head->data;
}

/* Whether threads go on inside the engine, and not natively. */
static inline bool space_takes_threads(const struct space *space)
{
	return space->driver->enter && !space->tracer->rests;
}

static inline bool space_rests(const struct space *space)
{
	return space->driver->takes_rests && space->tracer->rests;
}

/* Both return how many bytes, from the start, they could copy. They ignore page protections. */
size_t space_read(const struct space *space, uint64_t address, void *out, size_t size);
size_t space_write(const struct space *space, uint64_t address, const void *bytes, size_t size);
/* The same as all or nothing, in the form of a callback. */
bool space_read_all(void *space, uint64_t address, void *out, size_t size);
#define SPACE_GET(space, address, object) space_read_all(space, address, object, sizeof(*(object)))
/* 0 if it cannot be read. */
uint64_t space_word(const struct space *space, uint64_t address);

/* Has the engine closed and opened again at the next pause. */
void space_reopen(struct space *space);
