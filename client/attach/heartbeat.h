/* Tells the worker that we are getting on, so that it can tell a slow client from a stalled one. */
#pragma once

#include "client/attach/connection.h"

/* It runs on the signal thread. Returns an id for g_source_remove(). */
unsigned heartbeat_start(struct connection *connection, const struct heartbeat_request *request);
