/*
 * A thread can have only one tracer. Leak checkers and crash reporters use ptrace on their own
 * process, and debuggers on their children, so we let a process go just before that.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/*
 * At a syscall's entry. Returns true if the thread has been parked, to make its call once the
 * processes that it may want have been released.
 */
bool debuggers_before_call(struct thread *thread);
/* The tids of the threads that are so parked. */
GArray *debuggers_callers(const struct tracer *owner);
void debuggers_after_call(struct thread *thread);
/* The thread stands at the start of this signal's handler. */
void debuggers_note_handler(struct thread *thread, int signal);
/* Whether it may be in the handler of a crash, where its calls must be seen. */
bool debuggers_follow_calls(const struct thread *thread);

/* A child that is not followed is watched for a short while, as it may turn to its parent. */
void debuggers_note_child(const struct thread *parent, struct process *child, uint64_t clone_flags);
bool debuggers_watch(const struct process *process);
void debuggers_stop_watching(struct process *process);
void debuggers_poll(struct tracer *tracer, int64_t now);
