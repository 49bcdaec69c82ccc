/* The ways into a block, and the tests that come before its first instruction. */
#pragma once

#include "daemon/worker/engines/x86/translate/cache/cache.h"

/*
 * Writes an entry's landing, if wanted, and sets entry->code. With `tests_cursor`, a thread whose
 * segment is full or whose budget is spent goes no further.
 */
void emit_prologue(struct cache *cache, struct entry *entry, bool with_landing, bool tests_cursor);
/* Cold code that ends the segment, and then enters the entry again. */
void emit_next_segment_for(struct cache *cache, const struct entry *entry);
/* Rings the doorbell unless the native code still has the bytes that were translated. */
void emit_verification(struct cache *cache, const struct entry *entry);
/* Lets indirect branches find an entry that is linked. */
void emit_late_landing(struct cache *cache, struct entry *entry);
/* Calls for help if a pointer on the way to a watch is no longer as the slots have it. */
void emit_link_test(struct cache *cache, uint64_t pc);
/* For code that has spilled rax and rcx: jumps to the worker with `needs_help`, if rcx is 0 or not.
 */
void emit_call_for_help(struct cache *cache, uint64_t pc, bool if_zero);
