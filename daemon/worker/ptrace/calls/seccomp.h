/*
 * The seccomp filters that a target installs while we watch. They are read from its memory then,
 * and run here before each call of ours. Those that it had before cannot be read without privilege.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* From good to bad. */
enum seccomp_verdict {
	SECCOMP_ALLOWS,
	SECCOMP_DENIES, /* with an error */
	SECCOMP_HARMS,	/* with a signal, or by telling a supervisor */
};

/* The worst that the known filters may say to this call. arguments may be NULL, for any. */
enum seccomp_verdict seccomp_judge(const struct process *process, uint64_t number,
				   const uint64_t arguments[SYSCALL_ARGUMENTS]);

/* The user has vouched for as many filters as the first thread has. */
void seccomp_vouch(struct process *process, unsigned filters);
/* Whether a thread with this many filters may have one that is neither vouched for nor known. */
bool seccomp_has_unknown(const struct thread *thread, unsigned filters);
/* Whether a thread that has no unknown filter has none at all, and its process is getting none. */
bool seccomp_is_absent(const struct thread *thread);
/* By the call that the thread is in. */
bool seccomp_is_asked_for(const struct thread *thread);
void seccomp_inherit(struct process *child, const struct process *parent);

/* Whether they forbid a call without which we can neither stay nor leave. */
bool seccomp_locks_us_out(const struct process *process);
/* The same, for what the thread's call is about to install. */
bool seccomp_would_lock_us_out(const struct thread *thread);
void seccomp_before_call(struct thread *thread);
void seccomp_after_call(struct thread *thread);
