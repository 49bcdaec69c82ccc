/* Findings as JSON, as trace-report-heap(1) describes them, and as text. */
#pragma once

#include "client/common/json.h"
#include "client/model/heap/ledger.h"

/* Appends the frames at this pc, inlined ones first. Pass a return address less one. */
void story_add_frames(json_t *stack, struct module *module, uint64_t pc);
/* The frames of a TRACERD_NOTE_STACK. */
json_t *story_stack(const struct ledger *ledger, const struct heap *heap, uint64_t stack);
json_t *story_family(const struct ledger *ledger, uint64_t family);

json_t *story_begin(const char *kind, const struct tracerd_batch *batch, uint64_t address);
/* Says where the address is with regard to the block, and gives the block's history. */
void story_set_block(json_t *finding, const struct ledger *ledger, const struct heap *heap,
		     const struct heap_block *block, uint64_t address);
void story_explain_crash(json_t *crash, const struct ledger *ledger, const struct heap *heap);

/* These append whole lines, escaped for a terminal. */
void story_append(GString *out, const json_t *finding);
void story_append_stack(GString *out, const json_t *stack);
