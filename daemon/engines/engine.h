/* An engine attaches to the requested process, writes its trace, and leaves it as it found it. */
#pragma once

#include "daemon/server/gate.h"
#include "daemon/server/link.h"
#include "proto/request.h"
#include "proto/writer.h"

struct job {
	const struct request *request;
	struct gate *gate;
	struct link *link;
	struct writer *writer;
};

/* The clock of every trace is the time stamp counter. */
static inline uint64_t ticks_now(void)
{
	unsigned cpu;

	return __builtin_ia32_rdtscp(&cpu);
}

/*
 * Runs the engine for the request's mode until the target ends or the link says to stop. On return,
 * with an error too, no thread is traced and all streams are closed.
 */
bool engine_run(const struct job *job, GError **error);
