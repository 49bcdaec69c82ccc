/*
 * Which threads keep writing which bytes of a line, whenever they do. That does not depend on the
 * schedule, as transfers do. It goes by a sample of the writes, and keeps only lines that recur.
 */
#pragma once

#include "client/report/analyses/sharing/coherence.h"

#define WRITES_PER_SAMPLE 31 /* on average */
#define WRITERS_ON_TRIAL 4096

struct writer {
	uint64_t line;
	uint32_t space, thread;

	uint64_t samples;
	uint64_t bytes; /* a mask, as in contention.h */
	struct site site;
};

struct writers {
	const struct coherence *lines;
	uint32_t countdown, random;
	struct writer on_trial[WRITERS_ON_TRIAL];
	struct table all; /* struct writer */
};

void writers_consume(struct writers *writers, const struct tracerd_batch *batch);
