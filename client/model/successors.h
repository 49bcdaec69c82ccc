/* Where a thread may go next, by its last instruction and the events since. */
#pragma once

#include "client/model/program.h"

/* Start with {0}: anywhere. */
struct successors {
	uint64_t next[3];
	unsigned count; /* of `next`; 0 allows any pc */
	const struct tracerd_instruction *last;
};

static inline bool branch_is_indirect(enum tracerd_branch branch)
{
	return branch == TRACERD_BRANCH_INDIRECT_JUMP || branch == TRACERD_BRANCH_INDIRECT_CALL ||
	       branch == TRACERD_BRANCH_RETURN;
}

static inline void successors_step(struct successors *expected,
				   const struct tracerd_instruction *instruction)
{
	bool jumps = instruction->branch == TRACERD_BRANCH_JUMP ||
		     instruction->branch == TRACERD_BRANCH_CALL;

	expected->last = instruction;
	expected->next[0] = jumps ? instruction->target : instruction->pc + instruction->length;
	expected->next[1] = instruction->target;
	expected->count = branch_is_indirect(instruction->branch)
				  ? 0
				  : 1 + (instruction->branch == TRACERD_BRANCH_CONDITIONAL);
}

static inline bool successors_allow(const struct successors *expected, uint64_t pc)
{
	for (unsigned i = 0; i < expected->count; i++)
		if (expected->next[i] == pc)
			return true;
	return !expected->count;
}

/* Returns false if the event says that the thread was where it cannot have been. */
bool successors_event(struct successors *expected, const struct tracerd_record *record);
