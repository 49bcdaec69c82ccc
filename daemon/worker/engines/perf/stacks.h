/*
 * Sends copies of stacks to the client, which unwinds them and writes TRACERD_NOTE_SNAPSHOT_STACK.
 * The topic is `stack`: {snapshot, pid, registers, stack}, the last two in base64.
 */
#pragma once

#include "daemon/worker/engines/perf/record.h"
#include "daemon/worker/ptrace/state/thread.h"

/* More would not fit in a message. */
#define SNAPSHOT_MAX_BYTES 32768

/* The id, from 1. A stack that must unwind as an earlier one did gets its id, and is not sent. */
uint64_t stacks_snapshot(struct thread *thread, const struct perf_sample *sample);
/* Call it when mappings may have changed since the last snapshot. */
void stacks_forget_mappings(struct tracer *tracer);
