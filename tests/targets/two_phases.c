/*
 * Chases pointers through one array and then sums another, each for the rounds that
 * are given. With none it sums until there is a file named stop. Rank 1 of a job only chases.
 */
#include "target.h"

#define LINKS (1 << 22)
#define VALUES 2048

static uint32_t *links;
static volatile double *values;

APART static uint32_t chase(uint32_t at)
{
	for (long step = 0; step < 50000; step++)
		at = links[at];
	return at;
}

APART static double sum(void)
{
	double total = 0;

	for (long i = 0; i < 100L * VALUES; i++)
		total += values[i % VALUES];
	return total;
}

int main(int argc, char **argv)
{
	const char *rank = getenv("OMPI_COMM_WORLD_RANK") ?: getenv("SLURM_PROCID");
	long rounds = argc > 1 ? atol(argv[1]) : 0;
	bool only_chases = rank && atoi(rank) == 1;
	uint32_t at = 0;

	links = malloc(LINKS * sizeof(*links));
	values = calloc(VALUES, sizeof(*values));
	CHECK(links && values);
	for (uint32_t i = 0; i < LINKS; i++)
		links[i] = (i * 1664525 + 1013904223) % LINKS;
	SAY("ready");
	for (long round = 0; round < rounds; round++)
		at = chase(at);
	for (long round = 0; rounds ? round < rounds : access("stop", F_OK) != 0; round++)
		at = only_chases ? chase(at) : at + (uint32_t)sum();
	return at == UINT32_MAX;
}
