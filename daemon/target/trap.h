/*
 * A single step forces a SIGTRAP on the thread, and the kernel resets the action of a forced signal
 * that is ignored. So the true action is kept here, shown to the program, and put back at the end.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct thread;

struct trap_action {
	bool ignored;
	bool was_reset; /* the kernel may hold SIG_DFL where the program set SIG_IGN */
};

/* Call it before each step. Returns why the action could not be put back afterwards, or NULL. */
const char *trap_prepare_step(struct thread *thread);
/* Whether this is a SIGTRAP that the program means to ignore. */
bool trap_swallows(const struct thread *thread, const siginfo_t *signal);

void trap_before_call(struct thread *thread);
void trap_after_call(struct thread *thread);

/* The thread is at an event stop, and no thread of its process will be stepped again. */
void trap_restore(struct thread *thread);
