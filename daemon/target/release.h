/*
 * Letting go. Only threads that are inside an engine are stopped for it. The others may be in calls
 * that a stop would spoil, and the kernel releases them when the worker's main thread exits.
 */
#pragma once

#include "daemon/target/tracer.h"

/* Closes the engines, and ends all streams. */
void release_all(struct tracer *tracer);
/* With no link or writer, sees the remaining threads to where our exit does them no harm. */
void release_linger(struct tracer *tracer, _Atomic bool *takes_long);

/* Parks a thread at a syscall's entry, until no thread of this space is our tracee. */
void release_before_call(struct thread *thread, struct space *space);
/* Carries that out. */
void release_for_callers(struct tracer *tracer);
