/* Taking hold of a process. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Parks all threads but sleepers and a launched command's. After a failure, call release_all(). */
bool attach_all(struct tracer *tracer, GError **error);
