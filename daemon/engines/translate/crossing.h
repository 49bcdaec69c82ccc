/* Takes a thread into the cache and out of it. These are engine_ops.enter and engine_ops.leave. */
#pragma once

#include "daemon/engines/translate/guest.h"

void crossing_enter(struct thread *thread);
bool crossing_leave(struct thread *thread, siginfo_t *signal);

/* Records all that a stopped thread has logged or counted, up to guest->cursor. */
void crossing_settle(struct guest *guest);
