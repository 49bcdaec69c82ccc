/* Turns a watchpoint's trap into a hit: the instruction, its accesses, the value and the stack. */
#pragma once

#include "daemon/worker/engines/perf/collector.h"

/* piece is what the debug register watches. The sample is the one being taken, or its twin. */
void hit_record(struct perf_buffer *buffer, const struct perf_sample *sample,
		const struct watch_range *piece);
