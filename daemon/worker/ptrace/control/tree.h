/* Takes hold of the processes that a request names, and with --follow of the children they have. */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

/* As attach_process(), for each. A child that cannot be traced is left out, with a warning. */
bool tree_attach(struct tracer *tracer, GError **error);
