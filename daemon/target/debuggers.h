/*
 * A thread can have only one tracer. Leak checkers and crash reporters use ptrace on their own
 * process, and debuggers on their children, so we let a process go just before that.
 */
#pragma once

#include "daemon/target/tracer.h"

/*
 * At a syscall's entry. Returns true if the thread has been parked, to make its call once the
 * processes that it may want have been released.
 */
bool debuggers_before_call(struct thread *thread);
void debuggers_after_call(struct thread *thread);
/* The thread stands at the start of this signal's handler. */
void debuggers_note_handler(struct thread *thread, int signal);

/* A child that is not followed is watched for a short while, as it may turn to its parent. */
void debuggers_note_child(const struct thread *parent, struct process *child, uint64_t clone_flags);
void debuggers_poll(struct tracer *tracer, int64_t now);
