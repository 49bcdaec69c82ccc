/* Adding and removing the threads, processes and address spaces that we hold. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* The driver of a launched command until its exec, and of a process that is not wanted. */
extern const struct driver idle_driver;

/* Takes the directory. A process lives as long as it has threads. */
struct process *process_new(pid_t pid, int directory);
void process_free_if_empty(struct process *process);

/* space may be NULL, for a new one, which lives as long as it has threads. */
struct thread *tasks_add(struct tracer *tracer, struct process *process, struct space *space,
			 pid_t tid);
/* Takes the thread from its engine and its observers. */
void tasks_end(struct thread *thread, enum tracerd_thread_end how, int status);
/* The same, and forgets it. */
void tasks_remove(struct thread *thread, enum tracerd_thread_end how, int status);
