/* Waiting for tracees, the client and timers at once. */
#pragma once

#include "daemon/target/tracer.h"

bool wait_open(struct tracer *tracer, GError **error);
void wait_close(struct tracer *tracer);

/* Deals with one stop, or waits a short while for one. Sets tracer->ending when it is time. */
void wait_for_anything(struct tracer *tracer);

/*
 * Waits for this thread alone, and notes its stop without acting on it. Returns false if it is
 * dying, which wait_for_anything() will then see. *signal is 0 but at a signal stop.
 */
bool wait_for_thread(struct thread *thread, int *signal);

bool wait_has_report(void);
/* Deals with the stops that are waiting, and with nothing else. */
void wait_take_stops(struct tracer *tracer);
/* Deals with this thread's next stop, if that comes at once. The thread may be gone afterwards. */
void wait_hurry(struct thread *thread);
/* Whether a signal has stopped the thread, and we have yet to deal with that. */
bool wait_has_signal_stop(const struct thread *thread);

/* Interrupts the thread at that time on the monotonic clock. 0 cancels. */
void wait_interrupt_at(struct thread *thread, int64_t time_us);

/* Whether this task is our tracee, alive or not yet collected. */
bool wait_can_hear_from(pid_t tid);
