/* The line to a worker, of the system's daemon or of a private one. */
#pragma once

#include "client/attach/cli/options.h"
#include "proto/wire.h"

struct connection {
	int fd;
	char *path;	   /* the socket's, or the private daemon's program */
	pid_t private_pid; /* 0 for a daemon that we did not start */
	bool is_activated; /* the socket is systemd's */
	bool lingers;	   /* the worker stays, to see a call of the target's through */
	struct worker_hello *hello;
	struct wire_reader reader;
	GMutex send_lock;
	int64_t cpu_time_at_beat;
};

/*
 * Connects as the options say, and exchanges HELLO. The end of the scope hangs up, and waits for a
 * private daemon to exit unless it lingers.
 */
struct connection *connection_open(const struct options *options, GError **error);

/*
 * From any thread. Takes body, which may be NULL. A daemon that has gone is no failure here: the
 * next receive says why it went.
 */
bool connection_send(struct connection *connection, enum wire_type type, json_t *body,
		     GError **error);
/* The next message. WIRE_ERROR becomes NULL and an error. A negative timeout is none. */
const struct wire_message *connection_receive(struct connection *connection, int timeout_ms,
					      GError **error);

/* For a timer: tells the worker if we are getting on, so that it can tell slow from stalled. */
gboolean connection_beat(struct connection *connection);
