/*
 * A rep or a gather can be interrupted half done, even by a signal handler. It is recorded once,
 * when it completes, with the values that it had when it first began.
 */
#pragma once

#include "daemon/worker/engines/x86/exact/lone.h"

struct unfinished {
	GQueue instructions; /* newest first; one for each level of signal handler */
};

void unfinished_clear(struct unfinished *unfinished);

/* The thread has stopped on the instruction, which began with these values. */
void unfinished_save(struct unfinished *unfinished, const struct lone *lone, struct thread *thread,
		     const uint64_t *values);
bool unfinished_is_at(const struct unfinished *unfinished, uint64_t pc);
/* If these present values are where a saved instruction left off, replaces them by its first. */
void unfinished_take(struct unfinished *unfinished, const struct lone *lone, uint64_t *values);
