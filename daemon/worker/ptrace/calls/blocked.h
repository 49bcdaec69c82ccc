/*
 * Any ptrace stop wakes a blocked call, and so does an ignored signal once a thread is traced. This
 * tells which calls that would spoil, remakes those that it ends with EINTR, and keeps timeouts.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* What a stop would do to this call of the thread's. Never RISK_DESCRIPTOR. */
enum stop_risk blocked_stop_risk(const struct thread *thread, uint64_t number,
				 const uint64_t arguments[SYSCALL_ARGUMENTS]);
/* The timeout that a restart would begin again, in microseconds, rounded up; or 0. */
int64_t blocked_timeout(const struct thread *thread, uint64_t number,
			const uint64_t arguments[SYSCALL_ARGUMENTS]);

/* Whether the kernel will run the call again, unless a signal handler intervenes. */
bool blocked_will_restart(const struct user_regs_struct *regs);
/* Does to the registers what the kernel would do to restart the call, if it is one to restart. */
void blocked_apply_restart(struct user_regs_struct *regs);

/*
 * Turns an EINTR into a restart, which the kernel turns back if a handler runs. The thread must
 * pass through an event or signal stop before it returns to its code.
 */
void blocked_hide_eintr(struct thread *thread);
/* Job control causes an EINTR without any tracer, so that one is the target's to see. */
void blocked_restore_eintr(struct thread *thread);

/* The call has been woken, and is to go on. Notes when it must time out. */
void blocked_note_deadline(struct thread *thread);
/* Ends the call if that time has passed, and else has the thread interrupted then. */
void blocked_keep_deadline(struct thread *thread);
