/* The memory that system calls read and write, as their manual pages define it. */
#pragma once

#include "common/syscalls.h"

#define SYSCALL_BUFFERS 4

enum buffer_form {
	BUFFER_NONE,
	BUFFER_FIXED,	 /* `size` bytes */
	BUFFER_COUNTED,	 /* argument `count` times `size` */
	BUFFER_BITS,	 /* a set of argument `count` bits, in words */
	BUFFER_TEXT,	 /* up to a zero */
	BUFFER_VECTOR,	 /* argument `count` iovecs */
	BUFFER_MESSAGE,	 /* a msghdr */
	BUFFER_MESSAGES, /* argument `count` mmsghdrs */
	BUFFER_MEASURED, /* argument `count` points to its size, which the call updates */
	BUFFER_IOCTL,
};

enum buffer_flag {
	BUFFER_READ = 1 << 0,
	BUFFER_WRITTEN = 1 << 1,
	BUFFER_PADDED = 1 << 2,	   /* not all of its bytes matter */
	BUFFER_BY_RESULT = 1 << 3, /* the result says how many elements were written */
	BUFFER_IF_FAILED = 1 << 4, /* it is written only then */
};

/* Arguments are numbered from 0. */
struct syscall_buffer {
	uint8_t form, flags, argument, count;
	uint16_t size;
};

struct syscall_buffers {
	bool is_complete;  /* it writes to nothing else */
	uint8_t arguments; /* how many it is sure to use */
	struct syscall_buffer at[SYSCALL_BUFFERS];
};

/* Never NULL: a call that is not listed has all zeros. */
const struct syscall_buffers *syscall_buffers(uint64_t number);
/* Whether only the memory at the time of the call tells where it writes. */
bool syscall_has_indirect_buffers(uint64_t number);
/* The third argument of an ioctl, as a BUFFER_FIXED; BUFFER_NONE if the request does not tell. */
struct syscall_buffer ioctl_buffer(uint32_t request);
