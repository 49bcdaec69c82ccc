/*
 * A core file takes the registers of all threads as they are. So a signal that will dump core waits
 * until the other threads are native, and they stay so. Observers of ON_CORE_DUMP then
 * have all that those threads have logged.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Returns whether it has kept the thread at its signal stop, until core_dump_go_ahead(). */
bool core_dump_hold_back(struct thread *thread, int signal);
void core_dump_go_ahead(struct space *space);
/* The thread has survived its signal after all, or is gone. */
void core_dump_is_off(struct thread *thread);
