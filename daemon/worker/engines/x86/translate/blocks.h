/* Takes native code through the pipeline: scan, plan, emit, and into the cache. */
#pragma once

#include "daemon/worker/engines/x86/translate/guest.h"

/*
 * Gives a missing entry its code, or a linked one its landing. It stays missing if there is no
 * valid instruction there. The cache must not be full.
 */
void blocks_translate(struct thread *thread, struct entry *entry, bool with_landing);
/* Translates one that is likely to be needed soon. Returns false if there is none. */
bool blocks_translate_ahead(struct thread *thread);
/* Replaces a linked entry's code by a block that follows this route. */
void blocks_retranslate(struct cache *cache, struct thread *thread, struct entry *entry,
			const struct route *route);
/* The same by one that counts its rounds, if its first block is a strided loop. */
void blocks_retranslate_as_loop(struct cache *cache, struct thread *thread, struct limb *first);
/* Lets runs go on along the route, from the parent's exit at the route's fork. */
void blocks_grow(struct cache *cache, struct thread *thread, struct limb *parent,
		 const struct route *route);
/* Whether the native code still has the bytes that were translated. */
bool blocks_is_current(const struct entry *entry, const struct space *space);
