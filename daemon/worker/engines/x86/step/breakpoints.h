/* Hardware breakpoints on instructions, through ptrace's debug registers. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Replaces the thread's breakpoints by these, at most four. False if the registers are taken. */
bool breakpoints_set(const struct thread *thread, const uint64_t *pcs, unsigned count);
