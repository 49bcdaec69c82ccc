/*
 * A thread that is blocked in a call which a stop would spoil is not interrupted. The kernel does
 * not say when such a call returns, so these sleepers are looked at often, and taken once they
 * stir.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* How long the end of a trace waits for a call to return. */
#define RELEASE_PATIENCE_US G_USEC_PER_SEC

/* Brings the thread to a stop: now if that does its call no harm, and else after the call. */
void thread_stop_harmlessly(struct thread *thread);

/* Whether it was left alone, and has not stopped since. Only its pc and stack pointer are known. */
bool thread_is_sleeper(const struct thread *thread);
bool thread_was_sleeper(const struct thread *thread);
/* Says whether the space's threads must stop at their syscalls, for this reason. */
void space_follow_calls(struct space *space, enum call_interest reason, bool follows);

/* Returns when it wants to be called again, on the monotonic clock. */
int64_t sleepers_poll(struct tracer *tracer, int64_t now);
/* The thread has stopped, or is let go. Tells if it has run outside its engine. */
void sleepers_remove(struct thread *thread);
