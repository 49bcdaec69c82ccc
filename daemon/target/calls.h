/*
 * A thread's call stack, kept beside the real one from the calls, returns and indirect jumps that
 * an engine reports. Return addresses on the real stack are never touched.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct frame {
	uint64_t return_pc;
	uint64_t sp; /* where the return address lies */
};

struct calls {
	GArray *frames; /* outermost first; NULL until there is one */
};

void calls_clear(struct calls *calls);

static inline unsigned calls_depth(const struct calls *calls)
{
	return calls->frames ? calls->frames->len : 0;
}

void calls_push(struct calls *calls, struct frame frame);
/* At a function's first instruction: pushes its frame, unless the call to it was seen. */
void calls_enter(struct calls *calls, struct frame frame);
/* Both take the stack pointer as it is after the branch. */
void calls_return(struct calls *calls, uint64_t pc, uint64_t sp);
void calls_jump(struct calls *calls, uint64_t pc, uint64_t sp);
