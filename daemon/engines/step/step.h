/* The step engine: every instruction through PTRACE_SINGLESTEP. The reference, and the fallback. */
#pragma once

#include "daemon/target/tracer.h"

extern const struct engine_ops step_ops;
