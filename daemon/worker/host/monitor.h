/*
 * A thread that watches everything that can end a trace. The main thread cannot: it may be waiting
 * for the writer, which may be waiting for the client.
 */
#pragma once

#include "daemon/common/rights.h"
#include "daemon/worker/host/outbox.h"

#include <poll.h>

#define STALL_SECONDS 10

enum stop_reason {
	STOP_NONE,
	STOP_ASKED,
	STOP_DURATION,
	STOP_SIZE,
	STOP_STALLED,
	STOP_FAILED,
	/* From here on, nobody waits long for the client to read the rest. */
	STOP_HANGUP,
	STOP_TIME_LIMIT,
	STOP_MEMORY_LIMIT,
	STOP_SHUTDOWN,
};

enum source {
	SOURCE_CLIENT,
	SOURCE_SERVER,
	/* From here on the descriptors are the monitor's own. */
	SOURCE_SIGNALS,
	SOURCE_TICK,
	SOURCE_DURATION,
	SOURCE_TIME_LIMIT,
	SOURCE_COUNT
};

struct monitor {
	struct outbox *outbox;
	struct wire_reader reader;
	struct pollfd sources[SOURCE_COUNT];
	int news_fd; /* readable from a stop, a tick or monitor_wake() until monitor_take_news() */
	GThread *thread;
	_Atomic enum stop_reason reason;
	atomic_bool news, finished;
	GError *error;

	/* If so, a client that keeps us waiting for STALL_SECONDS with no progress is a stop. */
	atomic_bool watches_for_stall;
	atomic_bool awaits_answer;
	uint64_t messages_read, last_progress;
	unsigned stalled_ticks;

	/* See link_give_notice(). */
	atomic_bool gives_notice, is_patient;
	_Atomic enum stop_reason announced;
	unsigned announced_ticks;

	atomic_int unanswered;
	GAsyncQueue *answers; /* JSON's null stands for the stop */
};

/* Watches the client and the rights' channel and time limit. Finish it after a failure too. */
bool monitor_start(struct monitor *monitor, struct outbox *outbox, const struct rights *rights,
		   GError **error);
/* Sets *error, if it is NULL, to what the client did wrong. */
void monitor_finish(struct monitor *monitor, GError **error);

void monitor_set_timer(struct monitor *monitor, enum source timer, uint64_t nanoseconds);
void monitor_wake(struct monitor *monitor);
bool monitor_take_news(struct monitor *monitor);
/* The first reason stands. */
void monitor_stop(struct monitor *monitor, enum stop_reason reason);

/* Sends a question, which it takes, or else memory. Waits for the answer; NULL after a stop. */
json_t *monitor_ask(struct monitor *monitor, json_t *question, struct message_bytes memory,
		    GError **error);
