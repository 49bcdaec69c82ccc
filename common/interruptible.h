/* The system calls that fail with EINTR after a mere ptrace stop, and can be made again. */
#pragma once

#include <stdint.h>

/* From the kernel's include/linux/errno.h. A program never sees them; its tracer does. */
enum {
	ERESTARTSYS = 512,
	ERESTARTNOINTR = 513,
	ERESTARTNOHAND = 514,
	ERESTART_RESTARTBLOCK = 516,
};

enum timeout {
	TIMEOUT_UNKNOWN,
	TIMEOUT_MILLISECONDS,
	TIMEOUT_TIMESPEC,
	TIMEOUT_RECEIVE, /* the socket's SO_RCVTIMEO */
	TIMEOUT_SEND,
};

struct interruptible {
	int number;
	enum timeout timeout;
	int argument;
	int timeout_result;
};

/* NULL for any other call. */
const struct interruptible *interruptible_call(uint64_t number);
