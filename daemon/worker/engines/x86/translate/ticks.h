/*
 * --mode sample with --allocations. perf would see only the cache's registers, so a timer stops the
 * running threads, and the instruction that each stands on is its sample if it touches memory.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

struct ticks {
	int timer;	    /* -1 if there is no sampling */
	GHashTable *stacks; /* the ids that are noted as snapshots too */
};

bool ticks_open(struct ticks *ticks, uint64_t frequency, GError **error);
void ticks_close(struct ticks *ticks);

void ticks_poll(struct tracer *tracer);
void ticks_stopped(struct thread *thread);
