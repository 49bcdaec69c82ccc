/* When bursts come, so that they cost no more than was asked for. It touches no process. */
#pragma once

#include <stdint.h>

/* The trace may have so many bytes for each second that a thread loses to it. */
#define BYTES_PER_SECOND_OF_COST 25e6

/* All that a trace has cost so far. Times are in microseconds. */
struct costs {
	double elapsed;
	double bursts;		     /* from the start of each until its threads were called back */
	double start_up, background; /* outside bursts: our CPU time, and the job's stops */
	double bytes, busy_threads;
	double of_next_burst; /* as expected, and with its bytes */
};

/*
 * When the next burst is due, in microseconds of the wall clock. overhead is the share of the
 * native time that may be added.
 *
 * The times are a random one in each stretch of equal length, and the same on every machine: a
 * tracer with fewer bursts has some of the times of one with more. So the ranks of a parallel job,
 * which wait for each other, lose their time together.
 */
int64_t spacing_next(const struct costs *costs, double overhead, int64_t wall_us);
