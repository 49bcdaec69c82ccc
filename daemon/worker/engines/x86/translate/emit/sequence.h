/*
 * A restartable sequence must stay atomic, so its translation is one too: one stretch of the cache
 * with its own descriptor and abort handler, and with the commit as its last instruction.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/emit/emitter.h"

/* Leaves the entry linked, or unhosted if the sequence has something that cannot be translated. */
void emit_sequence(struct cache *cache, struct writer *writer, struct entry *entry,
		   const struct source *source, const struct block_order *order,
		   const struct rseq_section *section);
