/* The code that all blocks share, and pieces that several emitters need. */
#pragma once

#include "daemon/engines/translate/cache.h"

void routines_write(struct assembler *a, struct routines *routines);

/* Logs a stamp that says nothing yet. */
void emit_blank_stamp(struct assembler *a);
/* Puts the time and the CPU into the stamp at this distance from the cursor. */
void emit_stamp_fields(struct assembler *a, int32_t at);
/* Sets rcx to 0 if the segment is full. rcx must be ours. */
void emit_segment_test(struct assembler *a);
/* The same for counting code, whose cursor counts up to 0. */
void emit_budget_test(struct assembler *a);
/* The same if the worker is dead. */
void emit_lifeline_test(struct assembler *a, uint32_t lifeline);
/* Leaves the cache for a native instruction that is sure to stop the thread. */
void emit_native_jump(struct assembler *a, uint64_t pc);
