/* The frames that a worker sends. Any thread may send, and a slow client makes it wait. */
#pragma once

#include "common/error.h"
#include "proto/wire.h"

#include <signal.h>
#include <stdatomic.h>

struct outbox {
	int socket;
	int alarm; /* readable once `hurried` */
	GMutex lock;
	GByteArray *backlog;
	atomic_bool hurried, impatient, broken;
	atomic_bool is_waiting; /* for room on the socket */
	_Atomic uint64_t waits_ended;
	_Atomic uint64_t data_bytes;
};

bool outbox_init(struct outbox *outbox, int socket, GError **error);

/* These fail once the client has gone. The first takes body, which may be NULL. */
bool outbox_message(struct outbox *outbox, enum wire_type type, json_t *body, GError **error);
bool outbox_bytes(struct outbox *outbox, enum wire_type type, const void *bytes, size_t size,
		  GError **error);
/* Sends a message only if that needs no waiting. Takes body. */
void outbox_offer(struct outbox *outbox, enum wire_type type, json_t *body);

/*
 * From now on nobody waits: what the client has not taken is kept in memory. So an engine can
 * always detach, and a slow client still gets the whole trace.
 */
void outbox_hurry(struct outbox *outbox);
/* Sends what was kept. Once `impatient`, or on a signal, it gives up on a client that stalls. */
void outbox_drain(struct outbox *outbox);

/* The signals that end a trace: all but SIGCHLD and those that do nothing by default. */
void stop_signals(sigset_t *signals);
