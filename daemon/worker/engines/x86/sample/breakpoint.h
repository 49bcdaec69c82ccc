/*
 * A perf breakpoint that samples the next runs of one instruction, before each of them. Unlike
 * ptrace's it raises no signal, and goes with our descriptor. Each hit costs the thread
 * microseconds, so the kernel switches it off after a few, in case we are late to.
 */
#pragma once

#include "daemon/worker/engines/perf/collector.h"

struct breakpoint {
	struct event event;
	uint32_t stack_size, max_hits;
	uint64_t granted; /* hits that the kernel has been told to allow, in all */
	uint64_t seen, set_at_ns;
	bool is_set, is_refused;
};

static inline struct breakpoint breakpoint_new(uint32_t stack_size, uint32_t max_hits)
{
	return (struct breakpoint){
		.event = EVENT_CLOSED, .stack_size = stack_size, .max_hits = max_hits};
}

static inline bool breakpoint_is_spent(const struct breakpoint *breakpoint)
{
	return breakpoint->seen >= breakpoint->granted;
}

/* Opens it when it is first needed. False if the thread has no debug register to spare. */
bool breakpoint_set(struct breakpoint *breakpoint, struct perf_buffer *buffer, uint64_t pc);
void breakpoint_clear(struct breakpoint *breakpoint);
/* Whether the sample is this breakpoint's. Call it once for each sample. */
bool breakpoint_claims(struct breakpoint *breakpoint, const struct perf_sample *sample);
