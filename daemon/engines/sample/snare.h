/*
 * A perf breakpoint that samples the next runs of one instruction, before each of them. Unlike
 * ptrace's it raises no signal, and goes with our descriptor. Each hit costs the thread
 * microseconds, so the kernel switches it off after a few, in case we are late to.
 */
#pragma once

#include "daemon/engines/perf/feed.h"

struct snare {
	struct event event;
	uint32_t stack_size, max_hits;
	uint64_t granted; /* hits that the kernel has been told to allow, in all */
	uint64_t seen, set_at_ns;
	bool is_set, is_refused;
};

static inline struct snare snare_new(uint32_t stack_size, uint32_t max_hits)
{
	return (struct snare){
		.event = EVENT_CLOSED, .stack_size = stack_size, .max_hits = max_hits};
}

static inline bool snare_is_spent(const struct snare *snare)
{
	return snare->seen >= snare->granted;
}

/* Opens it when it is first needed. False if the thread has no debug register to spare. */
bool snare_set(struct snare *snare, struct tap *tap, uint64_t pc);
void snare_clear(struct snare *snare);
/* Whether the sample is this snare's. Call it once for each sample. */
bool snare_claims(struct snare *snare, const struct perf_sample *sample);
