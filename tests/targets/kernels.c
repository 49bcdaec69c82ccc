/* kernels NAME ROUNDS: memory-bound loops for the benchmarks. */
#include "target.h"

static long rounds;

static void stream(void)
{
	enum {
		SIZE = 1 << 21
	};
	static double a[SIZE], b[SIZE], c[SIZE];

	for (int i = 0; i < SIZE; i++)
		b[i] = c[i] = i;
	for (long round = 0; round < rounds; round++) {
		for (int i = 0; i < SIZE; i++)
			a[i] = b[i] + 3 * c[i];
		__asm__ volatile("" : : "r"(a), "r"(b), "r"(c) : "memory");
	}
	CHECK(a[SIZE - 1] == 4.0 * (SIZE - 1));
}

static uint32_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005UL + 1442695040888963407UL;
	return *state >> 33;
}

static void chase(void)
{
	enum {
		SIZE = 1 << 20
	};
	static uint32_t next[SIZE];
	uint64_t random = 0;
	uint32_t at = 0;

	/* Each new element goes after a random earlier one, which leaves a single cycle. */
	for (uint32_t i = 1; i < SIZE; i++) {
		uint32_t earlier = next_random(&random) % i;

		next[i] = next[earlier];
		next[earlier] = i;
	}
	for (long step = 0; step < rounds * SIZE; step++)
		at = next[at];
	CHECK(at == 0);
}

/* The same work for any number of threads, which never wait for each other. */
static void histograms(void)
{
	enum {
		TASKS = 48,
		BINS = 4096,
		DRAWS = 100000
	};
	long total = 0;

#pragma omp parallel for schedule(static) reduction(+ : total)
	for (int task = 0; task < TASKS; task++) {
		uint32_t bins[BINS] = {0};
		uint64_t random = task;

		for (long draw = 0; draw < rounds * DRAWS; draw++)
			bins[next_random(&random) % BINS]++;
		for (int bin = 0; bin < BINS; bin++)
			total += bins[bin];
	}
	CHECK(total == rounds * TASKS * DRAWS);
}

int main(int argc, char **argv)
{
	static const struct scenario kernels[] = {
		{"stream", stream}, {"chase", chase}, {"histograms", histograms}};

	CHECK(argc == 3);
	rounds = atol(argv[2]);
	return run_scenario(kernels, COUNT(kernels), argv);
}
