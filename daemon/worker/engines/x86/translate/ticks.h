/*
 * --mode sample with --allocations. perf would see only the cache's registers, so a timer stops the
 * running threads, and the instruction that each stands on is its sample if it touches memory.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Returns the timer, or -1. */
int ticks_open(uint64_t frequency, GError **error);
void ticks_poll(struct tracer *tracer);
void ticks_stopped(struct thread *thread);
