/* Tells the worker that we are getting on, so that it can tell a slow client from a stalled one. */
#pragma once

#include "client/attach/connection.h"

struct heartbeat;

/* The calling thread's signal mask is the new thread's. */
struct heartbeat *heartbeat_start(struct connection *connection, uint64_t interval_ms,
				  GError **error);
void heartbeat_stop(struct heartbeat *heartbeat);
