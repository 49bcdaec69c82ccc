/* Finds the restartable sequences of an address space before they first run. */
#pragma once

#include "daemon/worker/engines/x86/exact/single.h"
#include "daemon/worker/engines/x86/translate/cache/cache.h"

/* Returns true at the first thread that has registered: code from before has not been searched. */
bool sequences_note_thread(struct cache *cache, const struct thread *thread);
void sequences_forget(struct cache *cache, uint64_t start, uint64_t end);

/* Learns of a sequence from the instruction that takes the address of its descriptor. */
void sequences_notice(struct cache *cache, struct thread *thread,
		      const struct x86_instruction *instruction);
/*
 * A descriptor on the heap or the stack shows only in the store that arms it. In code that has an
 * abort handler's signature, each store of a register is therefore inspected when it first runs.
 */
bool sequences_must_inspect(struct cache *cache, struct space *space,
			    const struct x86_instruction *instruction);
/* The thread has begun such a store. Returns whether that is settled, for a new translation. */
bool sequences_inspect(struct cache *cache, struct thread *thread);

const struct rseq_section *sequences_starting_at(const struct cache *cache, uint64_t pc);
const struct rseq_section *sequences_containing(const struct cache *cache, uint64_t pc);
