/* What the kernel stores of a timeout when our stop wakes a call that then goes on. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Before a nanosleep can be woken: notes what it would overwrite. Returns whether there is any. */
bool time_left_note(struct thread *thread, uint64_t number,
		    const uint64_t arguments[SYSCALL_ARGUMENTS]);
void time_left_forget(struct thread *thread);
/* Puts the program's bytes back as the call goes on, or the kernel's as a handler may end it. */
void time_left_hide(struct thread *thread, bool hides);
/* The call has gone on, so the kernel will store anew. */
void time_left_rearm(struct thread *thread);
/* As a select or ppoll goes on: takes the time for which it was stopped off its timeout. */
void time_left_catch_up(struct thread *thread);
