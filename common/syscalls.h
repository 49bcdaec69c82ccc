/* What a tracer must know of system calls: which block, and how; what each changes and touches. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define SYSCALL_ARGUMENTS 6
/* The kernel's limits are 8,192 CPUs and 1,024 nodes; this leaves room for them to grow. */
#define CPU_MASK_BYTES 8192

/* From the kernel's include/linux/errno.h. A program never sees them; its tracer does. */
enum {
	ERESTARTSYS = 512,
	ERESTARTNOINTR = 513,
	ERESTARTNOHAND = 514,
	ERESTART_RESTARTBLOCK = 516,
};

/* What a call does when a ptrace stop wakes it, before it has moved anything. */
enum wake {
	WAKE_UNKNOWN,
	WAKE_RESUMES, /* the kernel carries on where it was, to the same deadline */
	WAKE_FAILS,   /* it may give EINTR, has had no effect then, and can be made anew */
};

/* Where a timeout is given that a restart would begin again. */
enum timeout {
	TIMEOUT_NONE,
	TIMEOUT_MILLISECONDS,
	TIMEOUT_TIMESPEC,
	TIMEOUT_URING,	 /* in a struct io_uring_getevents_arg */
	TIMEOUT_RECEIVE, /* the descriptor's: SO_RCVTIMEO, or a terminal's VTIME */
	TIMEOUT_SEND,
};

/* What a call counts in its result. A stop can end any of these with a part done. */
enum cargo {
	CARGO_NONE,
	CARGO_BUFFER,	/* descriptor, buffer, size */
	CARGO_VECTOR,	/* descriptor, iovecs, count */
	CARGO_MESSAGE,	/* descriptor, msghdr */
	CARGO_MESSAGES, /* descriptor, mmsghdrs, count */
	CARGO_RANDOM,	/* buffer, size */
	CARGO_SENDFILE,
	CARGO_SPLICE, /* copy_file_range has the same arguments */
	CARGO_AIO_EVENTS,
	CARGO_URING,
};

/* What a call may change. */
enum syscall_effect {
	EFFECT_ANY = 1 << 0, /* every call has this, and the table never does */
	EFFECT_MAPPINGS = 1 << 1,
	EFFECT_PLACEMENT = 1 << 2, /* on which CPUs threads run, or on which nodes pages lie */
	EFFECT_RIGHTS = 1 << 3,
	EFFECT_FILE_WRITE = 1 << 4, /* a file's bytes, or where they go */
	EFFECT_NEW_TASK = 1 << 5,
	EFFECT_NEW_PROGRAM = 1 << 6,
};

/*
 * When a call is sure to wait for nothing but storage. A tracer need not stop at it then: none of
 * these changes mappings, threads, signal actions or rights.
 */
enum promptness {
	PROMPT_NEVER,
	PROMPT_ALWAYS,
	PROMPT_BY_PATH, /* unless that names a FIFO or the like, which only the call finds out */
	PROMPT_IF_READABLE, /* that depends on the descriptor, which is its first argument */
	PROMPT_IF_WRITABLE,
	PROMPT_ON_TRIAL, /* if it finds something with a timeout of 0 */
	PROMPT_FUTEX,	 /* these two depend on their second argument */
	PROMPT_FCNTL,
};

/* Arguments are numbered from 0, and none of the optional ones is the first: 0 stands for none. */
struct syscall_traits {
	enum wake wake;
	enum timeout timeout;
	enum cargo cargo;
	enum promptness promptness;
	unsigned effects;
	bool sends;
	bool takes_range;	  /* its first two arguments are a range of the address space */
	uint8_t timeout_argument; /* or the descriptor that has the timeout */
	uint8_t flags_argument;	  /* MSG_ flags */
	uint8_t offset_argument;  /* a file offset, by value */
	uint8_t time_left_argument;
	uint8_t countdown_argument; /* a timeout that the kernel counts down, and restarts from */
	int16_t timeout_result;
};

/* Never NULL: a call that is not listed has all zeros. */
const struct syscall_traits *syscall_traits(uint64_t number);

/* What becomes of a blocked call at a ptrace stop, if the tracer does no more than remake it. */
enum stop_risk {
	RISK_NONE,
	RISK_TIMEOUT,	 /* its timeout begins again */
	RISK_RESULT,	 /* it may return another result */
	RISK_DESCRIPTOR, /* that depends on the kind of file, and on its options */
};

enum stop_risk syscall_stop_risk(uint64_t number, const uint64_t arguments[SYSCALL_ARGUMENTS]);

/* A thread that is blocked in a call, as /proc/PID/task/TID/syscall shows it. */
struct blocked_call {
	uint64_t number, arguments[SYSCALL_ARGUMENTS], sp, pc;
};

/* False if the thread is running, or is blocked in no call. */
bool blocked_call_parse(const char *text, struct blocked_call *call);

static inline bool syscall_failed(uint64_t result)
{
	return result >= (uint64_t)-4095;
}
