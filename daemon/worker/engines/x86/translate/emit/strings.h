/* Code that measures the strings of a hooked call, at its entry; see observers/strings.h. */
#pragma once

#include "daemon/worker/engines/x86/translate/emit/emitter.h"

/*
 * Leaves in scratch how many elements the walk has gone past. If that takes long or faults, the
 * thread comes to the worker with `needs_help` set, and the worker stands in for the whole hook.
 */
void emit_string_walk(struct emitter *e, union hook hook, unsigned number, uint64_t pc);
/* Logs MARK_STRING. It comes before the run. */
void emit_string_entry(struct emitter *e, union hook hook, uint64_t pc);
