/*
 * A thread that watches everything that can end a trace. The main thread cannot: it may be waiting
 * for the writer, which may be waiting for the client.
 */
#pragma once

#include "daemon/worker/host/outbox.h"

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

struct monitor;

/* channel may be -1. A time limit of UINT64_MAX is none. */
struct monitor *monitor_start(struct outbox *outbox, int channel, uint64_t time_limit_ns,
			      GError **error);
/* Sets *error, if it is NULL, to what the client did wrong. */
void monitor_finish(struct monitor *monitor, GError **error);

/* Readable from a stop, a tick or monitor_wake() until monitor_take_news(). */
int monitor_descriptor(const struct monitor *monitor);
void monitor_wake(struct monitor *monitor);
bool monitor_take_news(struct monitor *monitor);

void monitor_set_duration(struct monitor *monitor, uint64_t duration_ns);
/* From now on, a client that keeps us waiting for STALL_SECONDS with no progress is a stop. */
void monitor_watch_for_stall(struct monitor *monitor);
/* The first reason stands. */
void monitor_stop(struct monitor *monitor, enum stop_reason reason);
enum stop_reason monitor_reason(const struct monitor *monitor);

/* Sends a question, which it takes, and waits for the answer. NULL after a stop. */
json_t *monitor_ask(struct monitor *monitor, json_t *question, GError **error);
