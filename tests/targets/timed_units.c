/* Does equal units of work for some seconds, and prints how many nanoseconds each took. */
#include "target.h"

#include <stdatomic.h>

#define WORDS (8 << 20)
#define MOST_UNITS (8 << 20)

static uint64_t *words, at;
static atomic_long turns[2][8];

APART static uint64_t branch_out(uint64_t seed, int depth)
{
	return depth ? branch_out(seed * 3, depth - 1) ^ branch_out(seed + 1, depth - 1) : seed;
}

static void calls(void)
{
	at = branch_out(at, 13);
}

static void stream(void)
{
	for (size_t i = 0; i < 65536; i++)
		((volatile uint64_t *)words)[at++ % WORDS]++;
}

static void chase(void)
{
	for (int i = 0; i < 500; i++)
		at = words[at];
}

static void system_calls(void)
{
	for (int i = 0; i < 20; i++)
		at = branch_out(syscall(SYS_getppid), 8);
}

static void work_in_step(int own)
{
	long turn = turns[own][0] + 1;

	branch_out(turn, 13);
	turns[own][0] = turn;
	while (turns[!own][0] < turn)
		__builtin_ia32_pause();
}

static void *be_partner(void *unused)
{
	for (;;)
		work_in_step(1);
	return unused;
}

/* On two cores none is idle, and what holds one thread up holds up both. */
static void barriers(void)
{
	if (!turns[0][0])
		start_thread(be_partner, NULL);
	work_in_step(0);
}

int main(int argc, char **argv)
{
	static const struct scenario kinds[] = {{"calls", calls},
						{"stream", stream},
						{"chase", chase},
						{"system-calls", system_calls},
						{"barriers", barriers}};
	static uint32_t times[MOST_UNITS];
	size_t count = 0;

	CHECK(argc == 3 && (words = malloc(WORDS * sizeof(*words))));

	void (*unit)(void) = find_scenario(kinds, COUNT(kinds), argv[1])->run;

	for (uint64_t i = 0; i < WORDS; i++)
		words[i] = (i * 1664525 + 1013904223) % WORDS;
	for (int64_t before = now_ns(), now, end = before + (int64_t)(atof(argv[2]) * 1e9);
	     before < end && count < MOST_UNITS; before = now) {
		unit();
		now = now_ns();
		times[count++] = now - before;
	}
	for (size_t i = 0; i < count; i++)
		printf("%u\n", times[i]);
	return 0;
}
