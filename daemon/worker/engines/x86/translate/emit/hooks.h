/*
 * Code for --allocations. An allocator's entry logs its arguments, and leaves its stack pointer in
 * a slot. Every return compares with that, as a function may well end in another's code.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/emit/emitter.h"

/* Logs MARK_HOOK or MARK_STRING. It comes before the run. */
void emit_hook_entry(struct emitter *e, union hook hook, uint64_t pc);
/* Completes the mark of a return, which lies this far from the cursor. Leaves rcx spilled. */
void emit_hook_return(struct emitter *e, int32_t at);

/*
 * Where only calls are logged, a call that has logged nothing by its return leaves no trace: the
 * return finds its key as the ring's last word, and takes the mark back.
 */
uint64_t call_key(const struct block_instruction *call);
/* Has the target in scratch, and moves the stack pointer by this much. */
void emit_cancelling_return(struct emitter *e, int32_t popped);
