/* Finds the restartable sequences of an address space before they first run. */
#pragma once

#include "daemon/engines/step/single.h"
#include "daemon/engines/translate/cache.h"

/* Returns true at the first thread that has registered: code from before has not been searched. */
bool sections_note_thread(struct cache *cache, const struct thread *thread);
void sections_forget(struct cache *cache, uint64_t start, uint64_t end);

/* Learns of a sequence from the instruction that takes the address of its descriptor. */
void sections_notice(struct cache *cache, struct thread *thread,
		     const struct x86_instruction *instruction);
/*
 * A descriptor on the heap or the stack shows only in the store that arms it. In code that has an
 * abort handler's signature, each store of a register is therefore inspected when it first runs.
 */
bool sections_must_inspect(struct cache *cache, struct space *space,
			   const struct x86_instruction *instruction);
/* The thread stands on such a store. Returns whether that is settled, for a new translation. */
bool sections_inspect(struct cache *cache, struct thread *thread, const struct single *store);

const struct rseq_section *sections_starting_at(const struct cache *cache, uint64_t pc);
const struct rseq_section *sections_containing(const struct cache *cache, uint64_t pc);
