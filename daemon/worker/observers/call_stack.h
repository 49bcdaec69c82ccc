/*
 * A thread's call stack, kept beside the real one from the calls, returns and indirect jumps that
 * an engine reports. Return addresses on the real stack are never touched.
 */
#pragma once

#include "daemon/worker/observers/suspended.h"
#include "daemon/worker/ptrace/state/thread.h"

/* A stack, as it is recorded, is a pc and the return addresses of the innermost frames. */
#define STACK_DEPTH 48

struct calls {
	struct frame *frames; /* outermost first */
	uint64_t *hashes;     /* of the frames up to each; valid below `hashed` */
	unsigned depth, hashed, capacity;
	unsigned function_depth;     /* of the outermost frame of --function, or 0 */
	struct suspended *suspended; /* the stacks of this thread's coroutines, or NULL */
	uint64_t known_sp;	     /* far below the innermost frame, and found to be in it */
};

struct calls *calls_of(const struct thread *owner);

/* NULL unless the innermost frame has its return address here. */
static inline const struct frame *calls_top_at(const struct calls *calls, uint64_t sp)
{
	return calls->depth && calls->frames[calls->depth - 1].sp == sp
		       ? &calls->frames[calls->depth - 1]
		       : NULL;
}

void calls_push(struct calls *calls, struct frame frame);
/* At a function's first instruction: pushes its frame, unless the call to it was seen. */
void calls_enter(struct calls *calls, struct frame frame);
/* Both take the stack pointer as it is after the branch, which may lead to another stack. */
void calls_return(struct calls *calls, uint64_t pc, uint64_t sp);
void calls_jump(struct calls *calls, uint64_t pc, uint64_t sp);
/* A call writes its return address here, so a frame that had its own here was left unseen. */
void calls_overwrite(struct calls *calls, uint64_t sp);

/* The stack with this pc on top, innermost first. Returns its length. */
size_t calls_stack(const struct calls *calls, uint64_t pc, uint64_t pcs[STACK_DEPTH]);
/* A hash of the same. It takes time only for the frames that are new since the last. */
uint64_t calls_hash(struct calls *calls, uint64_t pc);
