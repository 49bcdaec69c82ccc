/*
 * The translator copies the target's code into a cache in the target, with added stores that log
 * addresses. tracerd-internals(7) has a map of its parts.
 */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

bool translate_run(const struct job *job, GError **error);
/* Follows only calls and returns, for --allocations, under the name of this engine. Unless the
 * frequency is 0, it also samples. */
bool translate_calls(const struct job *job, const char *name, uint64_t frequency, GError **error);
