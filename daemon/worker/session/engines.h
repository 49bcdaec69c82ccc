/* Assembles a trace from the engine of its mode and the observers that its request needs. */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

/* As tracer_run(). */
bool engine_run(struct job *job, GError **error);
