/*
 * A rep or a gather can be interrupted half done, even by a signal handler. It is recorded once,
 * when it completes, with the values that it had when it first began.
 */
#pragma once

#include "daemon/worker/engines/x86/exact/lone.h"

/* The thread has stopped on the instruction, which began with these values. */
void unfinished_save(struct thread *thread, const struct lone *lone, const uint64_t *values);
bool unfinished_is_at(const struct thread *thread, uint64_t pc);
/* If these present values are where a saved instruction left off, replaces them by its first. */
void unfinished_take(const struct thread *thread, const struct lone *lone, uint64_t *values);
