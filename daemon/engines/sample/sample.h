/* --mode sample: a few accesses of each thread, from its PMU or from a timer. */
#pragma once

#include "daemon/engines/engine.h"

bool sample_run(const struct job *job, GError **error);
