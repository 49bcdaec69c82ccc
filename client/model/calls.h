/*
 * Call stacks for an exact trace, rebuilt from the accesses of call and return instructions. A
 * stack is a node of one tree; node 0 is the empty one.
 */
#pragma once

#include "client/common/memory.h"
#include "client/report/framework/trace.h"

struct call_node {
	uint32_t index, parent;
	const struct tracerd_instruction *call;
};

struct calls {
	GPtrArray *nodes;
	GHashTable *children;
	struct dense threads; /* GArray * of frames */
};

void calls_init(struct calls *calls);
void calls_clear(struct calls *calls);
/* Takes every access of a thread in order, and returns the stack under which it was made. If it is
 * a call, `caller` stands for it in the tree. */
uint32_t calls_follow(struct calls *calls, uint32_t thread, const struct tracerd_record *access,
		      const struct tracerd_instruction *caller);
/* For a thread whose frames are no longer known. */
void calls_forget(struct calls *calls, uint32_t thread);
