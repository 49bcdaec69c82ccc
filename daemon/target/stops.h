/* What happens at each kind of ptrace stop. A status is waitid()'s si_status. */
#pragma once

#include "daemon/target/tracer.h"

static inline int stops_event(int status)
{
	return status >> 8;
}

/* Sets thread->stop and reads the registers. Returns false if the thread has died meanwhile. */
bool stops_note(struct thread *thread, int status);
/* Returns whether the thread is still in that stop. */
bool stops_handle(struct tracer *tracer, pid_t tid, int status);
