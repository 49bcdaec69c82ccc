/* Writes the code of a block, as its plan says. */
#pragma once

#include "daemon/worker/engines/x86/translate/emit/emitter.h"

/* The entry has its kind, and its copy if it needs one. This sets where its code is. */
void emit_block(struct cache *cache, struct writer *writer, struct entry *entry,
		const struct plan *plan, bool with_landing);
