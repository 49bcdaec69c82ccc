/*
 * Makes syscalls in a target. If the worker is killed at any point, the thread finishes the call
 * and puts its own registers and signal mask back.
 */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"
#include "daemon/worker/ptrace/x86/stub.h"

struct injection {
	struct thread *thread;
	struct user_regs_struct resume;
	uint64_t signal_mask;
	uint64_t stub;
	uint64_t text; /* the address of the text given to inject_begin() */
	const char *own_text;
	uint8_t replaced[STUB_MAX_BYTES];
	bool was_parked;
	bool mask_is_settled;
	bool broken;
	bool dispatched; /* a call met syscall user dispatch, which Linux before 6.4 cannot report
			  */
};

#define CODE_USER_DISPATCH 2 /* the kernel's SYS_USER_DISPATCH */
#define OBSTACLE_DISPATCH "it uses syscall user dispatch"

/* Returns why our calls might harm this thread, or NULL. */
const char *inject_obstacle(const struct thread *thread);
/* The same, for once it has made the call at whose entry it stands. */
const char *inject_obstacle_ahead(const struct thread *thread);

/* The thread must be native and at an event stop. After inject_end() it is so again, or dead. */
bool inject_begin(struct injection *injection, struct thread *thread, const char *text,
		  GError **error);
/*
 * Returns the kernel's result: a negative errno on failure, and -ESRCH if the thread has died. A
 * call that a known seccomp filter would punish is not made, and gives -EPERM.
 */
int64_t inject_call(struct injection *injection, long number,
		    const uint64_t arguments[SYSCALL_ARGUMENTS]);
/* Maps private memory for our own use, or returns 0. */
uint64_t inject_map(struct injection *injection, size_t size);
void inject_end(struct injection *injection);

#define INJECT(injection, number, ...) \
	inject_call(injection, number, (const uint64_t[SYSCALL_ARGUMENTS]){__VA_ARGS__})

/* Takes a thread from a syscall's entry to an event stop just before the syscall instruction. */
void inject_put_off_syscall(struct thread *thread);
