/*
 * Each thread logs to a ring of segments, and moves from one to the next without a stop. Encoder
 * threads pass finished segments to the trace. With no worker to raise its limit, a thread rings
 * the doorbell within one lap, and so finds its way back to native code.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/layout/layout.h"

#include <stdatomic.h>

#define SAMPLE_WORDS 1024

struct ring {
	struct ring *next; /* rings are reused and never unlinked, so encoders walk them freely */
	bool in_use;

	GMutex lock;	     /* held by whoever drains, and for changes to the rest */
	atomic_bool active;  /* encoders may drain it */
	atomic_bool awaited; /* its thread is kept stopped until there is room */
	atomic_bool damaged;
	atomic_bool recalled; /* the windows want its thread to stop logging */
	struct tracer *tracer;
	struct listeners to;
	uint8_t *area;
	uint64_t area_address;
	struct slots *slots;
	unsigned segments;
	_Atomic uint64_t consumed;
	uint64_t last_segment; /* its thread stops before this one */
	uint64_t activated_at; /* the value of consumed then */
	bool was_busy;	       /* its thread filled some segments between its last two stops */
	/* Now and then an encoder leaves some runs here, for the main thread to analyse. */
	atomic_bool has_sample;
	size_t unsampled; /* words since the last */
	uint64_t *sample;
	unsigned backoff; /* the main thread's answer: each step adds to the gap to the next */

	uint64_t drained_until; /* in ticks */
};

struct rings {
	struct ring *_Atomic first;
	atomic_uint in_use;
	unsigned cpus;
	uint64_t segments_logged; /* in the rings that were given back */
	GPtrArray *encoders;
	GMutex lock;
	GCond work;
	atomic_uint calls; /* for work */
	atomic_bool stopping;
	bool may_doze; /* there are long times with nothing to encode, and a call ends them */
};

void rings_init(struct rings *rings);
void rings_clear(struct rings *rings);

/* area, the worker's view of a thread area, stays the caller's. segments is a power of two. */
struct ring *rings_take(struct rings *rings, struct thread *thread, uint8_t *area,
			uint64_t area_address, unsigned segments);
void rings_give_back(struct rings *rings, struct ring *ring);
void rings_wake_encoders(struct rings *rings);
void rings_watermark(struct rings *rings, struct writer *writer);

/* The rest is for the main thread, while the ring's own thread is stopped. */

/* Hands an empty ring to the encoders, and returns its cursor. */
uint64_t ring_activate(struct ring *ring);
/* Appends all up to the cursor, and takes the ring from the encoders. 0: finished segments only. */
void ring_drain(struct ring *ring, uint64_t cursor);
/* The words from this address in the target to the cursor; NULL unless in its segment. */
uint64_t *ring_words(struct ring *ring, uint64_t address, uint64_t cursor);
/* The address of the last run before the cursor, or 0 if it is in another segment. */
uint64_t ring_last_run(struct ring *ring, uint64_t cursor);

bool ring_is_used_up(const struct ring *ring);
unsigned ring_free_segments(const struct ring *ring);
/* Whether the thread has logged nothing since ring_activate(). */
bool ring_is_untouched(const struct ring *ring);
