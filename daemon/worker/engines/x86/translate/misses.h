/*
 * Finds code for a thread that has none for its next pc. Misses come in bursts, and a ptrace stop
 * costs many times more than a translation. So after one, the worker listens for a short while, and
 * threads ask it through their slots. In a lull it translates ahead.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/guest.h"

/* Translates if need be. Returns NULL if the cache must be flushed first. */
const struct entry *misses_resolve(struct guest *guest, uint64_t pc, bool with_landing,
				   bool eagerly);

/* The thread has had to ring the doorbell for a miss. */
void misses_listen(struct guest *guest);
void misses_stop_listening(struct guest *guest);
/* This is driver.spin. */
bool misses_serve(struct tracer *tracer);
