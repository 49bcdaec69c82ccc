/*
 * Records what the numa report needs: CPU affinity, memory policy and page placement. On a machine
 * with one node, space->locality stays NULL and all of these do nothing.
 */
#pragma once

#include "daemon/target/tracer.h"

/* The thread's stream has opened, and the trace has its mappings. */
void locality_start_thread(struct thread *thread);
/* The thread is about to exit or be detached. It is native, and its memory is still there. */
void locality_end_thread(struct thread *thread, bool exiting);
void locality_free(struct locality *locality);

/* Both come before the call's effects on the mappings are applied. */
void locality_before_call(struct thread *thread);
void locality_after_call(struct thread *thread);

/* A few times a second. If no thread of a space is native, it interrupts one. */
void locality_poll(struct tracer *tracer);
/* Does the periodic work, if it is due, through this native thread. */
void locality_work(struct thread *thread);
