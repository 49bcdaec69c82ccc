/* Observers get a last look at a process, with nothing running: before its exit, and a detach. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* At a call's entry. Returns whether it has put the call off until after a pause. */
bool last_look_before_call(struct thread *thread);
/* During a pause. */
/* It adds the threads that should now make their call, before others enter an engine to die there.
 */
void last_look_take(struct tracer *tracer, GArray *exiting_tids);
