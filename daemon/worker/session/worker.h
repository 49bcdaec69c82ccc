/* The process that serves one connection. This is all that daemon/root/ knows of it. */
#pragma once

#include "daemon/common/rights.h"

/*
 * The caller has the peer's ids, no privilege and the worker's sandbox. Serves a request that
 * arrives before the deadline, which a private daemon ignores. Returns an exit status.
 */
int worker_run(const struct rights *rights, int client, int64_t deadline);
