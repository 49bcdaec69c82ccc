/*
 * A single step forces a SIGTRAP on the thread, and the kernel resets the action of a forced signal
 * that is ignored. So the true action is kept here, shown to the program, and put back at the end.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* The kernel's word on whether SIGTRAP is ignored, from before any step. */
void trap_note_ignored(struct process *process, bool is_ignored);
void trap_inherit(struct process *child, const struct process *parent);
/* Whether the kernel may hold SIG_DFL where the program set SIG_IGN. */
bool trap_was_reset(const struct process *process);

/* Whether something of ours is in the target that only an injected call takes out. */
static inline bool space_needs_injection(const struct space *space)
{
	return (space->opened && space->driver->takes_memory) ||
	       trap_was_reset(space_first_thread(space)->process);
}

/* Call it before each step. Returns why the action could not be put back afterwards, or NULL. */
const char *trap_prepare_step(struct thread *thread);
/* Whether this is a SIGTRAP that the program means to ignore. */
bool trap_swallows(const struct thread *thread, const siginfo_t *signal);

void trap_before_call(struct thread *thread);
void trap_after_call(struct thread *thread);

/* The thread is at an event stop, and no thread of its process will be stepped again. */
void trap_restore(struct thread *thread);
