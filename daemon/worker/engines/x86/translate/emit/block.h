/* Writes the code of a block, as its plan says. */
#pragma once

#include "daemon/worker/engines/x86/translate/emit/emitter.h"

struct block_job {
	struct cache *cache;
	struct writer *writer;
	const struct plan *plan;
	struct limb *limb; /* gets its first path, registers and exits; or NULL */
	bool with_landing;
	bool as_loop; /* see plan_is_strided_loop() */
};

/* The entry has its kind, and its copy if it needs one. This sets where its code is. */
void emit_block(const struct block_job *job, struct entry *entry);
/* Writes the code from the limb's fork on, and makes its parent's exit lead there. */
void emit_limb(const struct block_job *job, struct limb_exit *way);
