/* The step engine: every instruction through PTRACE_SINGLESTEP. It is the reference. */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

bool step_run(const struct job *job, GError **error);
