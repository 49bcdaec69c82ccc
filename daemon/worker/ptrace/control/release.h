/*
 * Letting go. Only threads that are inside an engine are stopped for it. The others may be in calls
 * that a stop would spoil, and the kernel releases them when the worker's main thread exits.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Closes the engines, and tells ON_END of all threads. */
void release_all(struct tracer *tracer);
/* With no link or writer, sees the remaining threads to where our exit does them no harm. */
void release_linger(struct tracer *tracer, _Atomic bool *takes_long);

/* Lets go of the processes that debuggers_callers() want, and then has those make their calls. */
void release_for_callers(struct tracer *tracer);
