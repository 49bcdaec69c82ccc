/* What happens at each kind of ptrace stop. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Deals with the waiting report of this task, or of any if tid is 0. False if there is none. */
bool stops_take(struct tracer *tracer, pid_t tid);
/* Has the tracer look again at a stop that the driver's leave() has kept. */
void thread_revisit_stop(struct thread *thread);
