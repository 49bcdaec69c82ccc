/* One trace's hold on its processes. */
#pragma once

#include "daemon/worker/host/clock.h"
#include "daemon/worker/host/gate.h"
#include "daemon/worker/host/link.h"
#include "daemon/worker/ptrace/state/driver.h"
#include "daemon/worker/ptrace/state/observer.h"
#include "daemon/worker/ptrace/state/parts.h"
#include "proto/request.h"

/* What a session gives to the layers below it. */
struct job {
	const struct request *request;
	struct gate *gate;
	struct link *link;
	struct writer *writer;
	GPtrArray *observers;
	struct tracer **lingerer; /* see tracer_run() */
};

struct tracer {
	const struct job *job;
	const struct driver *driver;
	void *engine;
	GData *parts;

	GHashTable *threads; /* tid -> struct thread */
	GQueue spaces;
	int child_signals, wakeups;
	int engine_descriptor; /* the engine's own, or -1 */

	bool has_begun;
	bool holding; /* threads park at their next event stop */
	bool rests;   /* threads leave their engine at their next stop, and run natively */
	bool pause_requested;
	bool ending;
	bool lingering; /* the trace is over, and the link and the writer are gone */
	GError *error;
};

void tracer_notify(struct tracer *tracer, enum occasion occasion, struct notice notice);
bool tracer_is_observed(const struct tracer *tracer, enum occasion occasion);

/* Tells ON_BEGIN, unless that has been done. */
void tracer_begin(struct tracer *tracer);
/* Ends the trace with this error, unless there is an earlier one. Takes it. */
void tracer_fail(struct tracer *tracer, GError *error);
/* Ends the trace early but well, and tells the user why. */
void tracer_end(struct tracer *tracer, const char *end, const char *explanation);
/* Tells the user, unless the same words were said before. */
void tracer_warn_once(struct tracer *tracer, const char *text);
/* Has poll() called soon. Any thread may call it. */
void tracer_wake(struct tracer *tracer);
/* Has paused() called. Until then threads park where they would enter an engine. */
void tracer_request_pause(struct tracer *tracer);
