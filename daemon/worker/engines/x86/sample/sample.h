/* --mode sample: a few accesses of each thread, from its PMU or from a timer. */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

bool sample_run(const struct job *job, GError **error);
