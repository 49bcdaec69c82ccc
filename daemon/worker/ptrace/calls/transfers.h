/*
 * A transfer that is woken after some progress returns a short count, and many programs take that
 * for an error. We avoid waking one, but an ignored signal does, and a thread that runs may be in
 * one. The rest then runs through a stub that adds the counts up, even after the worker's death.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Whether the call that has just returned did less than it would have without a tracer. */
bool transfer_was_cut_short(struct thread *thread);
/* At an event stop: points the thread at the rest of that call. Returns false if it cannot. */
bool transfer_continue(struct thread *thread);
/*
 * If the thread is at the stub's syscall, gives it the registers of the original call with the
 * count so far, and returns true.
 */
bool transfer_collect(struct thread *thread);
/* At an event stop outside the stub: takes out of the target what the transfer needed. */
void transfer_finish(struct thread *thread);

/* Whether the thread has been set up for the rest of a call, and not yet finished. */
bool transfer_is_under_way(const struct thread *thread);
