/* Lends the client the user's right to read a target. The worker understands nothing of it. */
#pragma once

#include "daemon/worker/ptrace/state/tracer.h"

#define FROZEN_BYTES 65536

/* Memory as it was when its thread last stopped. */
struct frozen {
	uint64_t start, size;
	uint8_t bytes[FROZEN_BYTES];
};

typedef struct reads {
	const struct job *job;
	int directory; /* /proc/PID */
	pid_t tid;
	int memory, pages;
	bool swaps_in;
	const GArray *frozen; /* stands in for what is there now; or NULL */
	uint8_t *bytes;
} Reads;

/* False if the target is no longer the user's. It must be closed in any case. */
bool reads_open(struct reads *reads, const struct job *job, int directory, pid_t tid);
void reads_close(struct reads *reads);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reads, reads_close)

/* Yama denies them until the attach has got past it. */
static inline bool reads_are_allowed(const struct reads *reads)
{
	return reads->memory >= 0 && reads->pages >= 0;
}

/* Takes an answer, and sends memory for as long as that is asked for. Returns the last, or NULL. */
struct census_answer *reads_serve(struct reads *reads, struct census_answer *answer);
