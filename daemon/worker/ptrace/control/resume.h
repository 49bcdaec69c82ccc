/* Setting a stopped, native thread going again. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* In whatever way is due: engine, job control or a hold. Does nothing if the thread is running. */
void thread_resume(struct thread *thread);
/* Detaches a thread at an event stop, unless its call needs the worker. Returns whether it did. */
bool thread_let_go(struct thread *thread);
