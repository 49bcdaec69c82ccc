/* Usage: waits HOW. One side works, and then lets the other go on, which has waited meanwhile. */
#include "target.h"

#include <immintrin.h>
#include <sched.h>

#define CELLS 4096
#define ROUNDS 20
/* A loop that does not end is seen to go round. */
#define LOOKS 20000

static struct board {
	_Alignas(64) volatile int is_over;
	_Alignas(64) volatile int has_begun;
} * board;
volatile long cells[CELLS];
volatile long polls;
const volatile double step = 0.5;

APART static void by_pause(void)
{
	for (int i = 0; i < LOOKS && !board->is_over; i++)
		_mm_pause();
}

APART static void by_yield(void)
{
	for (int i = 0; i < LOOKS && !board->is_over; i++)
		sched_yield();
}

/* As MPI's progress engines do: calls, counters of their own, and a chore now and then. */
APART static bool poll_once(void)
{
	if (++polls % 8 == 0)
		(void)step;
	return board->is_over;
}

APART static void by_polling(void)
{
	for (int i = 0; i < LOOKS && !poll_once(); i++)
		continue;
}

APART static void by_looking(void)
{
	board->has_begun = true;
	while (!board->is_over)
		continue;
}

/* These two go round the same addresses too, and are work. */
APART static void by_counting(void)
{
	for (int i = 0; i < LOOKS; i++)
		polls++;
}

APART static void by_computing(void)
{
	double sum = 0;

	for (int i = 0; i < LOOKS; i++)
		sum += step;
	CHECK(sum == LOOKS * 0.5);
}

static void *work(void *waiter)
{
	for (int round = 0; round < ROUNDS; round++)
		for (int i = 0; i < CELLS; i++)
			cells[i] = round;
	if (waiter) {
		clockid_t clock;
		struct timespec start, now;

		while (!board->has_begun)
			usleep(1000);
		CHECK(!pthread_getcpuclockid(*(pthread_t *)waiter, &clock));
		clock_gettime(clock, &start);
		do
			usleep(1000);
		while (!clock_gettime(clock, &now) &&
		       (now.tv_sec - start.tv_sec) * 1000000000 + now.tv_nsec - start.tv_nsec <
			       30000000);
		board->is_over = true;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = {{"pause", by_pause},       {"yield", by_yield},
		    {"polling", by_polling},   {"looking", by_looking},
		    {"counting", by_counting}, {"computing", by_computing}};
	pthread_t self = pthread_self();

	CHECK(argc == 2);
	board = mmap(NULL, PAGE, PROT_READ | PROT_WRITE,
		     MAP_ANONYMOUS | (strcmp(argv[1], "polling") ? MAP_PRIVATE : MAP_SHARED), -1,
		     0);

	pthread_t worker = start_thread(work, strcmp(argv[1], "looking") ? NULL : &self);

	for (size_t i = 0; i < COUNT(ways); i++)
		if (!strcmp(argv[1], ways[i].name))
			ways[i].run();
	CHECK(!pthread_join(worker, NULL));
}
