/* Taking hold of a process. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/*
 * Parks all threads but sleepers and a launched command's. The caller counts as one of its threads.
 * After a failure, call release_all(), unless an optional process has become unwanted.
 */
bool attach_process(struct tracer *tracer, struct process *process, bool is_optional,
		    GError **error);
