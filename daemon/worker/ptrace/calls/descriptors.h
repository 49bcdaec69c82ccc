/* What one of a target's descriptors stands for, as far as that decides how a call on it blocks. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct thread;

enum descriptor_kind {
	DESCRIPTOR_OTHER,
	DESCRIPTOR_FILE, /* regular, or a disk */
	DESCRIPTOR_PIPE,
	DESCRIPTOR_STREAM,
	DESCRIPTOR_DATAGRAMS,
	DESCRIPTOR_TERMINAL,
	DESCRIPTOR_EVENTS,  /* eventfd, timerfd and their like: whole records, or nothing */
	DESCRIPTOR_ENDLESS, /* /dev/zero and /dev/urandom: always as much as is asked for */
};

struct descriptor {
	enum descriptor_kind kind;
	bool is_opaque; /* a socket or terminal whose options cannot be read */
	bool is_local;	/* a Unix socket */
	int64_t receive_timeout_us, send_timeout_us; /* 0 for none */
	int64_t gap_us; /* a terminal's longest wait between two bytes, or 0 */
	bool keeps_peek_offset;
	bool never_waits; /* a socket with O_NONBLOCK */
	uint64_t least;	  /* the bytes that a read waits for: SO_RCVLOWAT, or VMIN */
};

struct descriptor descriptor_describe(const struct thread *thread, int fd);
/* The opaque descriptor on which the thread's call has been woken, or -1. See pidfd_getfd(2). */
int descriptor_opaque_in_call(const struct thread *thread);
/* At an event stop, has the thread read its options. They are then known for the rest of the call.
 */
void descriptor_ask_thread(struct thread *thread, int fd);
/* Clears a socket's pending error, and returns it. 0 if there is none, or it cannot be read. */
int descriptor_take_error(const struct thread *thread, int fd);

enum readiness {
	SOCKET_GOES_ON,	   /* also any descriptor that is no stream socket */
	SOCKET_WOULD_WAIT, /* never said of a Unix socket, whose errors any call uses up */
	SOCKET_HAS_FAILED,
};

/* Whether a transfer that began now would move anything. */
enum readiness descriptor_readiness(const struct thread *thread, int fd, bool sends);
