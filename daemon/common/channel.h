/*
 * A worker's line to the server: fixed-size packets, so that root parses nothing. The server, or a
 * broker on its behalf, sends only replies.
 */
#pragma once

#include "common/error.h"

#include <linux/perf_event.h>
#include <stdint.h>

/* What the server sends a worker whose user is over the memory limit. */
#define SIGNAL_MEMORY_LIMIT SIGUSR1

enum packet_type {
	/* These get no reply. */
	PACKET_USAGE,	/* bytes, amount: resident memory */
	PACKET_REFUSED, /* pid and mode, if known, and text */
	PACKET_END,	/* bytes, text: the outcome */
	PACKET_ALSO,	/* pid: another process that the request names */
	/* These get one, with the same serial number. */
	PACKET_START,	/* pid, mode */
	PACKET_THREADS, /* amount */
	PACKET_LIST,	/* amount: where to go on, in the reply too; its pid is 0 at the end */
	PACKET_YAMA,	/* pid: a thread; amount: whether its seccomp filter is vouched for */
	PACKET_PERF,	/* pid: a thread; event. The reply carries the descriptor */
	PACKET_GRANTED,
	PACKET_DENIED, /* code, number: errno, text */
};

struct packet {
	uint32_t type, serial;
	int32_t pid, client, worker;
	uint32_t uid, mode, code, number;
	uint64_t amount, bytes, elapsed_ns;
	struct perf_event_attr event;
	char text[320];
};

/* Never blocks. fd is a descriptor to pass, or -1. */
bool channel_send(int channel, const struct packet *packet, int fd);
/* Never blocks. 1, 0 if nothing is there, or -1 on hang-up or a wrong size. fd may be NULL. */
int channel_receive(int channel, struct packet *packet, int *fd);

/* Answers a request: denied if there is a failure, with errno as it is now. */
void channel_reply(int channel, const struct packet *request, const GError *failure, int fd);
/* Sends a packet, if there is a channel, waiting for room. */
void channel_tell(int channel, const struct packet *packet);
/* Replaces the request with its reply. A denial becomes the error, and errno. One caller at a time.
 */
bool channel_call(int channel, struct packet *packet, int *fd, GError **error);
