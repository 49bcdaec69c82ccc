/* The step engine: every instruction through PTRACE_SINGLESTEP. It is the reference. */
#pragma once

#include "daemon/target/tracer.h"

extern const struct engine_ops step_ops;
