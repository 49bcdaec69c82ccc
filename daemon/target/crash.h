/* Gathers the facts of a crash while the thread is held, and has the client explain them. */
#pragma once

#include "daemon/target/tracer.h"

/* The thread is native, and about to be given this signal. Does nothing unless it will die of it.
 */
void crash_consider(struct thread *thread, const siginfo_t *signal);
/*
 * With --allocations the client tells of a crash, and of the bad frees before it, only as it reads
 * the trace. This lets it read up to now, and waits. No thread may be inside an engine.
 */
void crash_await_telling(struct thread *thread);
