/* The process that serves one connection with the rights of its peer. */
#pragma once

#include "daemon/common/rights.h"

#define REQUEST_TIMEOUT_US (5 * G_USEC_PER_SEC)

/* Drops privilege, then serves a request that arrives before the deadline. Returns an exit status.
 */
int worker_run(const struct rights *rights, int client, int64_t deadline);
