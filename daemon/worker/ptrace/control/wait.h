/* The main loop's one step: waiting for tracees, the client and timers at once. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

/* Deals with one stop, or waits a short while for one. Sets tracer->ending when it is time. */
void wait_for_anything(struct tracer *tracer);

/* The same, and then all stops that are waiting, for a caller that looks at every thread next. */
void wait_for_many(struct tracer *tracer);
/* Only those stops. */
void wait_take_stops(struct tracer *tracer);
