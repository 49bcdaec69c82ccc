/*
 * Instructions that have no translation. The trap flag would kill the target if the worker died, so
 * they are emulated, or else run natively: most of those fault or trap, and so stop by themselves.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/guest.h"

/* The thread is native, and all that it has logged is recorded. This resumes it. */
void rare_enter(struct guest *guest);
/* At the stop after rare_enter(), if guest->runs_natively. */
void rare_leave(struct guest *guest, const siginfo_t *signal);
