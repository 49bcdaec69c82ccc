/* Usage: shared_lines HOW. Two sides take turns, so the counts do not depend on the schedule. */
#include "target.h"

#define ROUNDS 200
#define DEALT 16384

static int turns[2][2];
static void (*act)(intptr_t side, int round);

_Alignas(64) struct {
	volatile long own[2], limit;
} pair;
_Alignas(64) volatile long dealt[DEALT];
_Alignas(64) volatile long packed[2];
_Alignas(64) volatile long common;
_Alignas(64) struct {
	volatile long sum, step;
} mixed;
static volatile long *views[2];

static void read_then_write(intptr_t side, int round)
{
	if (round >= pair.limit)
		pair.own[side] = round; /* store */
}

static void deal(intptr_t side, int round)
{
	for (intptr_t i = side; round < 3 && i < DEALT; i += 2)
		dealt[i] = round;
}

static void all_at_once(intptr_t side, int round)
{
	for (int i = 0; !round && i < 50000; i++) {
		packed[side]++; /* packed */
		common++;
		if (side)
			mixed.sum++;
		else
			(void)mixed.step;
	}
}

static void write_in_view(intptr_t side, int round)
{
	views[side][side] = round;
}

static void *take_turns(void *side)
{
	char token;

	for (int round = 0; round < ROUNDS; round++) {
		CHECK(read(turns[side != NULL][0], &token, 1) == 1);
		act((intptr_t)side, round);
		CHECK(write(turns[!side][1], "", 1) == 1);
	}
	return NULL;
}

/* The same page of a file, at another address and from another offset in each. */
static void in_processes(void)
{
	int file = memfd_create("board", 0);

	CHECK(!ftruncate(file, 2L * PAGE));
	views[0] = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, PAGE);
	act = write_in_view;

	pid_t child = fork();

	if (!child)
		views[1] =
			(long *)mmap(NULL, 2L * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) +
			PAGE / sizeof(long);
	take_turns((void *)(intptr_t)!child);
	CHECK(!child || waitpid(child, NULL, 0) == child);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2 && !pipe(turns[0]) && !pipe(turns[1]) && write(turns[0][1], "", 1) == 1);
	if (!strcmp(argv[1], "processes")) {
		in_processes();
		return 0;
	}
	act = !strcmp(argv[1], "reads")	  ? read_then_write
	      : !strcmp(argv[1], "dealt") ? deal
					  : all_at_once;

	pthread_t other = start_thread(take_turns, (void *)1);

	take_turns(NULL);
	CHECK(!pthread_join(other, NULL));
}
