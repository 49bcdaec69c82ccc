/*
 * Call stacks for an exact trace, rebuilt from the accesses of call and return instructions. A
 * stack is a node of one tree; node 0 is the empty one.
 */
#pragma once

#include "client/common/containers.h"
#include "client/report/framework/trace.h"

struct call_node {
	uint64_t parent;
	const struct tracerd_instruction *call;
	uint32_t index;
};

struct calls {
	struct table nodes;   /* from node 1 */
	struct dense threads; /* GArray * of frames */
};

/* Takes every access of a thread in order, and returns the stack under which it was made. If it is
 * a call, `caller` stands for it in the tree. */
uint32_t calls_follow(struct calls *calls, uint32_t thread, const struct tracerd_record *access,
		      const struct tracerd_instruction *caller);
/* For a thread whose frames are no longer known. */
void calls_forget(struct calls *calls, uint32_t thread);
