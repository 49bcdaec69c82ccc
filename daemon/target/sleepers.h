/*
 * A thread that is blocked in a call which a stop would spoil is not interrupted. The kernel does
 * not say when such a call returns, so these sleepers are looked at often, and taken once they
 * stir.
 */
#pragma once

#include "daemon/target/tracer.h"

/* Brings the thread to a stop: now if that does its call no harm, and else after the call. */
void thread_stop_harmlessly(struct thread *thread);

/* Returns when it wants to be called again, on the monotonic clock. */
int64_t sleepers_poll(struct tracer *tracer, int64_t now);
/* The thread has stopped, or is let go. Records as a loss what it has run outside its engine. */
void sleepers_remove(struct thread *thread);
