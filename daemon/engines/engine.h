/* An engine attaches to the requested process, writes its trace, and leaves it as it found it. */
#pragma once

#include "daemon/worker/host/clock.h"
#include "daemon/worker/host/gate.h"
#include "daemon/worker/host/link.h"
#include "proto/request.h"
#include "proto/writer.h"

struct tracer;

struct job {
	const struct request *request;
	struct gate *gate;
	struct link *link;
	struct writer *writer;
	struct tracer **lingerer;
};

/*
 * Runs the engine for the request's mode until the target ends or the link says to stop. On return,
 * with an error too, all streams are closed. If threads are still our tracees, *job->lingerer is
 * set: the calling thread must then call tracer_linger(), and exit at once after that.
 */
bool engine_run(const struct job *job, GError **error);
/* Sees calls through that we have woken. It needs only the job's request and gate. */
void tracer_linger(struct tracer *tracer, _Atomic bool *takes_long);
