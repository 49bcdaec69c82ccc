/* Lets the client find and name the heap blocks from before an attach. */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

/* The client's first look, while the target runs and is not yet a tracee. */
void census_begin(const struct job *job);
/* A bit for each block that the census has found, by census_filter_bit(); NULL if there is none. */
const uint8_t *census_filter(const struct tracer *tracer);
