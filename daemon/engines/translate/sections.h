/*
 * A restartable sequence must stay atomic, so its translation is one too: one stretch of the cache
 * with its own descriptor and abort handler, and with the commit as its last instruction.
 */
#pragma once

#include "daemon/engines/translate/cache.h"

/* Leaves the entry linked, or unhosted if the sequence has something that cannot be translated. */
void sections_translate(struct cache *cache, struct thread *thread, struct entry *entry,
			const struct rseq_section *section);
