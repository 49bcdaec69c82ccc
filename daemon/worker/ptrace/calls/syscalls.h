/* A thread's own syscalls: telling of them, and carrying them across our stops. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* The thread is to be resumed after these. The second is for a call that was held at its entry. */
void syscalls_enter(struct thread *thread);
void syscalls_begin(struct thread *thread);
void syscalls_exit(struct thread *thread);

/* An engine has made the thread's call with no stop, and this stop has found it at its end. */
void syscalls_adopt(struct thread *thread);

/* At a signal or event stop: undoes what the stop has done to a call that it interrupted. */
void syscalls_mend(struct thread *thread);
/* A signal handler has started, so an interrupted call is over. */
void syscalls_note_handler(struct thread *thread);
/* Prepares an interrupted call to go on. Returns false if the thread runs its own code next. */
bool syscalls_continue(struct thread *thread);

/* Whether its call would give another result, or give it late, if the worker left now. */
bool syscalls_need_worker(const struct thread *thread);
