/*
 * Which threads keep using which bytes of a line, whenever they do. That does not depend on the
 * schedule, as transfers do. It goes by a sample of the accesses, and keeps only lines that recur.
 */
#pragma once

#include "client/report/analyses/sharing/coherence.h"

#define ACCESSES_PER_SAMPLE 31 /* on average */
#define HABITS_ON_TRIAL 4096

/* One thread's reads, or its writes, of one line. */
struct habit {
	uint64_t line, writes;
	uint32_t space, thread;

	uint64_t samples;
	uint64_t bytes;	      /* a mask, as in contention.h */
	uint64_t first, last; /* times */
	struct site site;
};

struct habits {
	const struct coherence *lines;
	uint32_t countdown, random;
	struct habit on_trial[HABITS_ON_TRIAL];
	struct table all; /* struct habit */
};

void habits_consume(struct habits *habits, const struct tracerd_batch *batch);
