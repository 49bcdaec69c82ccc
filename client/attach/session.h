/* One trace, from the request to the summary. */
#pragma once

#include "client/attach/connection.h"
#include "client/attach/launch/launch.h"
#include "client/attach/questions/questions.h"
#include "client/attach/report/reporter.h"

#include <stdatomic.h>

struct session {
	struct options *options;
	struct launch launch;
	struct connection *connection;
	struct output output;
	unsigned heartbeat; /* 0 unless the worker has asked for one */
	struct questions questions;
	struct reporter reporter;
	const struct wire_message
		*unexpected; /* it came in place of memory, and is still to be taken */
	bool is_disconnected;

	GError *failure;	 /* the first; the trace is then being stopped */
	struct progress *result; /* the worker's DONE */
	atomic_bool is_interrupted, is_over;
};

/* Returns the exit status. */
int session_run(struct options *options);
