/* Tells the client of each piece of code that is mapped, and keeps what it answers. */
#pragma once

#include "daemon/worker/observers/hooks.h"
#include "daemon/worker/ptrace/state/space.h"

/* Whether --function begins there. */
bool space_is_function_entry(const struct space *space, uint64_t pc);
/* The allocator's function that begins there, if `exists`. */
union hook space_hook_at(const struct space *space, uint64_t pc);

/* Whether any of these struct region has code from a file. */
bool regions_have_module(const GPtrArray *regions);
