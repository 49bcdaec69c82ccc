/*
 * The translator copies the target's code into a cache in the target, with added stores that log
 * addresses. tracerd-internals(7) has a map of its parts.
 */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

bool translate_run(const struct job *job, GError **error);
bool translate_bursts(const struct job *job, GError **error);
extern const struct observer bursts_observer;
/* For --allocations: follows only calls and returns, and samples if the frequency is not 0. */
bool translate_calls(const struct job *job, const char *engine, uint64_t frequency, GError **error);
