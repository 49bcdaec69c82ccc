/* Correct programs that make an allocator work for itself, and some that are not correct. */
#include "../misuse.h"

#include <malloc.h>

// NOLINTBEGIN(clang-analyzer-*,bugprone-*,cert-*)

static volatile char sink;

static void *use_cache(void *unused)
{
	for (int i = 0; i < 50; i++)
		free(hide(malloc(16 + 16 * (i % 10))));
	return unused;
}

static void own_work(void)
{
	void *blocks[40];

	for (size_t i = 0; i < COUNT(blocks); i++)
		blocks[i] = hide(malloc(40 + 1000 * (i % 3)));
	for (size_t i = 0; i < COUNT(blocks); i += 2)
		free(blocks[i]);
	for (int i = 0; i < 4; i++)
		join_thread(start_thread(use_cache, NULL));
	malloc_stats();
	malloc_info(0, stdout);
	malloc_trim(0);
}

static void split(void)
{
	char *large = hide(malloc(3000)); /* @large */

	hide(malloc(16));
	free(hide(large)); /* @large_free */

	char *small = hide(malloc(1500)); /* @small */

	require(small == large);
	sink = large[2500];
	sink = small[1500];
}

static void own_arena(void)
{
	memset(map_pages(1024, PROT_READ | PROT_WRITE), 1, 100);
}

// NOLINTEND(clang-analyzer-*,bugprone-*,cert-*)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(own_work),
		SCENARIO(split),
		SCENARIO(own_arena),
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
