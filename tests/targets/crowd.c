/*
 * Starts COUNT threads or forked processes, one after another or all alive at once. Each writes a
 * counter that all have, and uses the heap. The parent keeps some blocks for each, as a server
 * does.
 *
 * Usage: crowd COUNT threads|forks [together]
 */
#include "target.h"

#define BLOCKS_PER_CHILD 8
#define STACK_SIZE (64 << 10)

static volatile int counter;
static int gate[2] = {-1, -1};

static void *work(void *block)
{
	char byte;

	if (gate[0] >= 0)
		CHECK(read(gate[0], &byte, 1) == 0);
#pragma GCC unroll 20
	for (int i = 0; i < 20; i++)
		counter++;
	fill(block, 2);
	return NULL;
}

static void *allocate_for_child(void)
{
	static void *volatile latest;

	for (int i = 0; i < BLOCKS_PER_CHILD; i++)
		CHECK((latest = malloc(2 * sizeof(uint64_t))));
	return latest;
}

static void open_gate(void)
{
	if (gate[1] >= 0)
		CHECK(close(gate[1]) == 0);
}

static void run_threads(long count, bool together)
{
	pthread_t *threads = calloc(count, sizeof(*threads));
	pthread_attr_t small;

	CHECK(threads && !pthread_attr_init(&small) &&
	      !pthread_attr_setstacksize(&small, STACK_SIZE));
	for (long i = 0; i < count; i++) {
		CHECK(pthread_create(&threads[i], &small, work, allocate_for_child()) == 0);
		if (!together)
			join_thread(threads[i]);
	}
	open_gate();
	for (long i = 0; together && i < count; i++)
		join_thread(threads[i]);
	free(threads);
}

static void run_processes(long count, bool together)
{
	int status;

	for (long i = 0; i < count; i++) {
		void *block = allocate_for_child();
		pid_t child = fork();

		CHECK(child >= 0);
		if (!child) {
			open_gate();
			work(block);
			free(block);
			_exit(0);
		}
		if (!together)
			await_success(child);
	}
	open_gate();
	for (long i = 0; together && i < count; i++)
		CHECK(wait(&status) > 0 && status == 0);
}

int main(int argc, char **argv)
{
	bool together = argc > 3;

	CHECK(argc > 2 && (!together || pipe(gate) == 0));
	(strcmp(argv[2], "threads") ? run_processes : run_threads)(strtol(argv[1], NULL, 10),
								   together);
	return 0;
}
