/* The call stacks that a thread has left for another coroutine's, by where they would go on. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* A callee's frame that is farther than this from its caller's may be on another stack. */
#define LARGE_FRAME 16384

struct frame {
	uint64_t return_pc;
	uint64_t sp; /* where the return address lies */
};

static inline bool frames_are_apart(const struct frame *caller, const struct frame *callee)
{
	return caller->sp - callee->sp > LARGE_FRAME;
}

struct suspended;

struct resumed {
	unsigned depth, function_depth;
	struct frame frames[];
};

/* *suspended starts as NULL. The oldest stacks are dropped once all of them take too much room. */
void suspended_add(struct suspended **suspended, const struct frame *frames, unsigned depth,
		   unsigned function_depth);
/*
 * The stack that had a return address in this slot, without that frame and those within it; or
 * NULL. pc is that address, or 0 for any. The caller frees it.
 */
struct resumed *suspended_take(struct suspended *suspended, uint64_t pc, uint64_t slot);
void suspended_free(struct suspended *suspended);
