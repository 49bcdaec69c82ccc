/* One instruction as a block of its own, with its values taken from a stopped thread. */
#pragma once

#include "common/x86/data.h"
#include "daemon/worker/ptrace/state/thread.h"

struct lone {
	uint64_t pc; /* first, as the key */
	uint64_t path;
	uint32_t mapping;
	uint8_t length, bytes[X86_MAX_LENGTH];
	uint8_t branch, flags, special;
	struct block_operand operands[2]; /* the first; size 0 if there is none */
	uint64_t bare_word;		  /* of a run that lacks its data */
	uint8_t value_count;
	struct x86_value values[];
};

/* Reads the bytes anew each time. Returns a reference, or NULL if they are no instruction. */
struct lone *lone_fetch(struct thread *thread, uint64_t pc);
/* For an instruction that the caller has decoded. mapping is an id. Returns a reference. */
struct lone *lone_new(struct writer *writer, const struct x86_instruction *instruction,
		      uint32_t mapping, bool with_data);
void lone_unref(struct lone *lone);
typedef struct lone lone_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lone_t, lone_unref)

/* Sets the values that are taken before the instruction runs, or those taken after. */
bool thread_evaluate(struct thread *thread, const struct x86_value *sources, size_t count,
		     bool after, uint64_t *values);

static inline bool lone_evaluate(const struct lone *lone, struct thread *thread, bool after,
				 uint64_t *values)
{
	return thread_evaluate(thread, lone->values, lone->value_count, after, values);
}

/* Whether other bytes are now in its place. */
bool lone_is_overwritten(const struct lone *lone, struct thread *thread);
