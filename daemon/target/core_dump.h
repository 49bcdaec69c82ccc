/*
 * A core file takes the registers of all threads as they are. So a signal that will dump core waits
 * until the other threads are native, and they stay so. With --allocations it also waits for the
 * crash report, which needs all that they have logged.
 */
#pragma once

#include "daemon/target/tracer.h"

/* Returns whether it has kept the thread at its signal stop, until core_dump_go_ahead(). */
bool core_dump_hold_back(struct thread *thread);
void core_dump_go_ahead(struct space *space);
/* The thread has survived its signal after all, or is gone. */
void core_dump_is_off(struct thread *thread);
