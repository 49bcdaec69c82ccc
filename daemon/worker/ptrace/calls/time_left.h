/* A nanosleep that is woken stores the time that is left, even if it then goes on. This undoes
 * that. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Before a call can be woken: notes what it would overwrite. Returns whether there is anything. */
bool time_left_note(struct thread *thread, uint64_t number,
		    const uint64_t arguments[SYSCALL_ARGUMENTS]);
void time_left_forget(struct thread *thread);
/* Puts the program's bytes back as the call goes on, or the kernel's as a handler may end it. */
void time_left_hide(struct thread *thread, bool hides);
/* The call has gone on, so the kernel will store anew. */
void time_left_rearm(struct thread *thread);
