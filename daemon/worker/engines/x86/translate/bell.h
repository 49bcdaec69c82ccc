/*
 * How a thread that ptrace does not stop at its calls gets the worker's attention: it sets a word
 * in the shared memory, and wakes a thread of ours that waits on it.
 */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

#include <stdatomic.h>

struct bell;

/* When it is rung it sets *has_rung and wakes the tracer. NULL if no thread can be had. */
struct bell *bell_new(uint32_t *word, atomic_bool *has_rung, struct tracer *tracer);
void bell_free(struct bell *bell);
