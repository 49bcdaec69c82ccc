#include "daemon/worker/host/clock.h"

#include <time.h>

/* A reading is good to some 40 ns, which over this baseline is 10 parts per million. */
#define BASELINE_NS 4000000
#define ATTEMPTS 16
#define NS_PER_SECOND 1000000000

static uint64_t nanoseconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

/* The attempt that took the fewest ticks was not interrupted. */
struct clock_reading clock_read(void)
{
	struct clock_reading best = {0};
	uint64_t shortest = UINT64_MAX;

	for (int i = 0; i < ATTEMPTS; i++) {
		uint64_t before = ticks_now();
		uint64_t raw_ns = nanoseconds(CLOCK_MONOTONIC_RAW);
		uint64_t unix_ns = nanoseconds(CLOCK_REALTIME);
		uint64_t length = ticks_now() - before;

		if (length < shortest) {
			shortest = length;
			best = (struct clock_reading){before + length / 2, raw_ns, unix_ns};
		}
	}
	return best;
}

struct writer_clock clock_calibrate(const struct clock_reading *start)
{
	struct clock_reading end;

	while ((end = clock_read()).raw_ns - start->raw_ns < BASELINE_NS)
		g_usleep((BASELINE_NS - (end.raw_ns - start->raw_ns)) / 1000 + 1);
	return (struct writer_clock){
		.ticks_per_second = (unsigned __int128)(end.ticks - start->ticks) * NS_PER_SECOND /
				    (end.raw_ns - start->raw_ns),
		.start_ticks = start->ticks,
		.start_unix_ns = start->unix_ns,
	};
}
