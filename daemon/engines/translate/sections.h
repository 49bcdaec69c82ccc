/*
 * A restartable sequence must stay atomic, so its translation is one too: one stretch of the cache
 * with its own descriptor and abort handler, and with the commit as its last instruction.
 */
#pragma once

#include "daemon/engines/translate/cache.h"

/* Learns of a sequence from the instruction that takes the address of its descriptor. */
void sections_notice(struct cache *cache, struct thread *thread,
		     const struct x86_instruction *instruction);
void sections_forget(struct cache *cache, uint64_t start, uint64_t end);

const struct rseq_section *sections_starting_at(const struct cache *cache, uint64_t pc);
const struct rseq_section *sections_containing(const struct cache *cache, uint64_t pc);

/* Leaves the entry linked, or unhosted if the sequence has something that cannot be translated. */
void sections_translate(struct cache *cache, struct thread *thread, struct entry *entry,
			const struct rseq_section *section);
