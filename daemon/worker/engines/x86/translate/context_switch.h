/* Takes a thread into the cache and out of it. These are driver.enter and driver.leave. */
#pragma once

#include "daemon/worker/engines/x86/translate/guest.h"

void context_enter(struct thread *thread);
bool context_leave(struct thread *thread, siginfo_t *signal);

/* Records all that a stopped thread has logged or counted, up to guest->cursor. */
void context_settle(struct guest *guest);
