/* --mode watch: every access to a few bytes, through the CPU's debug registers. */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

bool watch_run(const struct job *job, GError **error);
