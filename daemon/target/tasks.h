/* The life cycle of threads and processes: clone, exec and exit. */
#pragma once

#include "daemon/target/tracer.h"

#define TRACE_OPTIONS                                                                             \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
	 PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)
#define USER_CODE_SEGMENT_64 0x33

/* Takes the directory. A process lives as long as it has threads. */
struct process *process_new(pid_t pid, int directory);
void process_free_if_empty(struct process *process);

/* space may be NULL, for a new one. */
struct thread *tasks_add(struct tracer *tracer, struct process *process, struct space *space,
			 pid_t tid);
struct thread *tasks_find(const struct tracer *tracer, pid_t tid);
/* Opens the thread's stream. The trace must have its header. */
void tasks_start(struct thread *thread);
void tasks_end_stream(struct thread *thread, enum tracerd_thread_end how, int status);
/* Forgets the thread, and ends its stream. */
void tasks_remove(struct thread *thread, enum tracerd_thread_end how, int status);
/* Lets a native thread go from an event stop, and forgets it. */
void tasks_detach(struct thread *thread);

/* Ends the trace, and returns false, if the thread is no longer wholly the user's. */
bool tasks_probe(struct thread *thread);
/* Probes the threads whose syscalls are not seen, and notes since when they sleep. */
void tasks_probe_unwatched(struct tracer *tracer);

void tasks_note_child(struct thread *parent, int event);
void tasks_note_exec(struct tracer *tracer, pid_t pid);
void tasks_note_exit(struct thread *thread);
void tasks_note_death(struct tracer *tracer, pid_t tid, const siginfo_t *report);
