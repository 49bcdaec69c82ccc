/* Where a thread may go next, by its last instruction and the events since. */
#pragma once

#include "client/report/framework/trace.h"

/* Start with {0}: anywhere. */
struct flow {
	uint64_t next[3];
	unsigned count; /* of `next`; 0 allows any pc */
	const struct tracerd_instruction *last;
};

static inline bool branch_is_indirect(enum tracerd_branch branch)
{
	return branch == TRACERD_BRANCH_INDIRECT_JUMP || branch == TRACERD_BRANCH_INDIRECT_CALL ||
	       branch == TRACERD_BRANCH_RETURN;
}

static inline void flow_step(struct flow *flow, const struct tracerd_instruction *instruction)
{
	bool jumps = instruction->branch == TRACERD_BRANCH_JUMP ||
		     instruction->branch == TRACERD_BRANCH_CALL;

	flow->last = instruction;
	flow->next[0] = jumps ? instruction->target : instruction->pc + instruction->length;
	flow->next[1] = instruction->target;
	flow->count = branch_is_indirect(instruction->branch)
			      ? 0
			      : 1 + (instruction->branch == TRACERD_BRANCH_CONDITIONAL);
}

static inline bool flow_allows(const struct flow *flow, uint64_t pc)
{
	for (unsigned i = 0; i < flow->count; i++)
		if (flow->next[i] == pc)
			return true;
	return !flow->count;
}

/* Returns false if the event says that the thread was where it cannot have been. */
bool flow_event(struct flow *flow, const struct tracerd_record *record);
