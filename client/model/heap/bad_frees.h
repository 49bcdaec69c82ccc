/* Judges a free before the ledger applies it, and adds a finding if it is bad. */
#pragma once

#include "client/model/heap/ledger.h"

/* fields are a TRACERD_FREE's, of a block and no mapping. block starts at its address, or is NULL.
 */
void bad_frees_judge(struct ledger *ledger, const struct heap *heap,
		     const struct tracerd_batch *batch, const uint64_t *fields,
		     const struct heap_block *block);
