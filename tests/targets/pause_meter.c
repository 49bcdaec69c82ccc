/*
 * Has 48 threads, or as many as its argument says, most of them asleep. Answers each line with the
 * longest time, in nanoseconds, that one thread's 200-microsecond sleeps took since the line
 * before.
 */
#include "target.h"

#include <stdatomic.h>

static atomic_long longest, laps;

static void *doze(void *unused)
{
	for (;;)
		usleep(100000);
	return unused;
}

static void *measure(void *unused)
{
	for (int64_t before = now_ns();; laps++) {
		usleep(200);

		int64_t now = now_ns();

		if (now - before > longest)
			longest = now - before;
		before = now;
	}
	return unused;
}

int main(int argc, char **argv)
{
	for (long i = argc > 1 ? strtol(argv[1], NULL, 10) : 48; i > 2; i--)
		start_thread(doze, NULL);
	start_thread(measure, NULL);
	while (await_line()) {
		for (long wanted = laps + 2; laps < wanted;)
			usleep(1000);
		SAY("%ld", atomic_exchange(&longest, 0));
	}
	return 0;
}
