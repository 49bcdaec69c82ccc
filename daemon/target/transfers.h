/*
 * A blocking write that is woken after some progress returns a short count, and many programs take
 * that for an error. The rest of such a transfer runs through a stub that adds the counts up, so it
 * completes even after a detach or the worker's death.
 */
#pragma once

#include "daemon/target/tracer.h"

/* Whether the call that has just returned moved less than it would have without a tracer. */
bool transfer_was_cut_short(struct thread *thread);
/* Points the thread at the rest of that transfer. Returns false if it cannot. */
bool transfer_continue(struct thread *thread);
/*
 * If the thread is at the stub's syscall, gives it the registers of the original call with the
 * count so far, and returns true.
 */
bool transfer_collect(struct thread *thread);
