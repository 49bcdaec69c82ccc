/* The stops at clone, exec and exit. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Returns the new task, or NULL if the parent has died. It does not resume the parent. */
struct thread *children_note_clone(struct thread *parent);
void children_note_exec(struct tracer *tracer, pid_t pid);
void children_note_exit(struct thread *thread);
