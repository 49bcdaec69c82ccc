/* A new task may stop before its creator has reported it. It waits here until then. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Returns whether the task stays in that stop. */
bool newborns_add(struct tracer *tracer, pid_t tid, int status);
/* Returns false if the task has not stopped yet. */
bool newborns_take(struct tracer *tracer, pid_t tid, int *status);
/* A creator that is killed inside its call reports nothing. This lets such children go. */
void newborns_release_orphans(struct tracer *tracer, int64_t now);
