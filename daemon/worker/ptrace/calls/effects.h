/* What a syscall changes of the things that the tracer keeps track of. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

void effects_before_call(struct thread *thread);
void effects_after_call(struct thread *thread);
