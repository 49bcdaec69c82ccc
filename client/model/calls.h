/* Each thread's open calls in an exact trace, rebuilt from the accesses of calls and returns. */
#pragma once

#include "client/model/program.h"

struct open_call {
	uint64_t slot; /* where its return address is */
	const struct tracerd_instruction *instruction;
	uint32_t mark; /* for the analysis to use */
};

/* An array of those, outermost first. Empty it where the thread's records break off. */
static inline GArray *program_calls(struct program *program, uint32_t thread)
{
	GArray **calls = &program_thread(program, thread)->calls;

	return *calls ?: (*calls = SCOPE_ARRAY(struct open_call));
}

/* That of the innermost, or 0. */
static inline uint32_t calls_mark(const GArray *calls)
{
	return calls->len ? g_array_index(calls, struct open_call, calls->len - 1).mark : 0;
}

/* Takes the access of a call or return, and gives the mark of the call within which it was made. */
uint32_t calls_follow(struct program *program, uint32_t thread,
		      const struct tracerd_record *access);

/* An instruction and the calls that lead to it, innermost first. It can be copied. */
#define TRAIL_CALLS 32

struct call_trail {
	const struct tracerd_mapping *mapping;
	uint64_t pc;
	unsigned count;
	const struct tracerd_instruction *calls[TRAIL_CALLS];
};

/* At the instruction, or else at the pc of the event. One of the two is NULL. */
void calls_trail(struct program *program, const struct tracerd_batch *batch,
		 const struct tracerd_instruction *instruction, const struct tracerd_record *event,
		 struct call_trail *trail);

/* At an access, or at an event that has a pc. */
static inline void calls_trail_at(struct program *program, const struct tracerd_batch *batch,
				  const struct tracerd_record *record, struct call_trail *trail)
{
	calls_trail(program, batch, record_is_event(record) ? NULL : record->instruction,
		    record_is_event(record) ? record : NULL, trail);
}

static inline bool access_is_call(const struct tracerd_record *access)
{
	return access->kind == TRACERD_WRITE &&
	       (access->instruction->branch == TRACERD_BRANCH_CALL ||
		access->instruction->branch == TRACERD_BRANCH_INDIRECT_CALL);
}

static inline bool access_changes_calls(const struct tracerd_record *access)
{
	return G_UNLIKELY(access->instruction->branch) &&
	       (access->instruction->branch == TRACERD_BRANCH_RETURN || access_is_call(access));
}
