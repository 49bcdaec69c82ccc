/*
 * Has as many small blocks as its argument says, in a table and in a list, and one busy array.
 * Answers each line with the longest time, in nanoseconds, that a sweep took since the line before.
 */
#include "target.h"

#include <stdatomic.h>

#define BLOCK_BYTES 400
#define CELLS 4096

struct record {
	struct record *next;
	char text[];
};

struct record **records, *newest;
volatile double *busy;
static atomic_long longest, laps;

static void *measure(void *unused)
{
	for (int64_t before = now_ns();; laps++) {
		for (int i = 0; i < CELLS; i++)
			busy[i] = i;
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
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

	records = calloc(count, sizeof(struct record *));
	for (long i = 0; i < count; i++) {
		records[i] = malloc(BLOCK_BYTES + i * 7919 % 64);
		records[i]->next = newest;
		newest = records[i];
	}
	busy = malloc(CELLS * sizeof(*busy));
	start_thread(measure, NULL);
	while (await_line()) {
		for (long wanted = laps + 2; laps < wanted;)
			usleep(1000);
		SAY("%ld", atomic_exchange(&longest, 0));
	}
	return 0;
}
