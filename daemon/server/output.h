/* The frames that a worker sends. Any thread may send, and a slow client makes it wait. */
#pragma once

#include "common/error.h"
#include "proto/wire.h"

#include <signal.h>
#include <stdatomic.h>

struct output {
	int socket;
	int alarm; /* readable once `hurried` */
	GMutex lock;
	GByteArray *backlog;
	atomic_bool hurried, impatient, broken;
	_Atomic uint64_t data_bytes;
};

bool output_init(struct output *output, int socket, GError **error);
void output_clear(struct output *output);

/* These fail once the client has gone. The first takes body, which may be NULL. */
bool output_message(struct output *output, enum wire_type type, json_t *body, GError **error);
bool output_data(struct output *output, const void *bytes, size_t size, GError **error);
/* Sends a message only if that needs no waiting. Takes body. */
void output_offer(struct output *output, enum wire_type type, json_t *body);

/*
 * From now on nobody waits: what the client has not taken is kept in memory. So an engine can
 * always detach, and a slow client still gets the whole trace.
 */
void output_hurry(struct output *output);
/* Sends what was kept. Once `impatient`, or on a signal, it gives up on a client that stalls. */
void output_drain(struct output *output);

/* The signals that end a trace: all but SIGCHLD and those that do nothing by default. */
void stop_signals(sigset_t *signals);
