/* The rate of the time stamp counter, measured while the worker does other things. */
#pragma once

#include "proto/writer.h"

/* The clock of every trace is the time stamp counter. */
static inline uint64_t ticks_now(void)
{
	unsigned cpu;

	return __builtin_ia32_rdtscp(&cpu);
}

struct clock_reading {
	uint64_t ticks, raw_ns, unix_ns;
};

struct clock_reading clock_read(void);
/* The clock of a trace that begins at `start`. Sleeps if that is less than 4 ms ago. */
struct writer_clock clock_calibrate(const struct clock_reading *start);
