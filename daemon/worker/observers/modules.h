/* Tells the client of each piece of code that is mapped, and keeps what it answers. */
#pragma once

#include "daemon/worker/ptrace/state/space.h"
#include "proto/hook.h"

/* Whether --function begins there. */
bool space_is_function_entry(const struct space *space, uint64_t pc);
/* The hooked function that begins there, if it has a `kind`. */
union hook space_hook_at(const struct space *space, uint64_t pc);

/* Whether any of these struct region has code from a file. */
bool regions_have_module(const GPtrArray *regions);
