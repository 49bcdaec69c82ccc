/* A trace from its attach to its end. */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

/*
 * Traces until the target ends or the link says to stop. On return, with an error too, all threads
 * have had ON_END. If some are still our tracees, *job->lingerer is set: the calling thread must
 * then call release_linger(), and exit at once after that.
 */
bool tracer_run(const struct job *job, const struct driver *driver, void *engine, GError **error);
