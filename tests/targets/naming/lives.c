/* Blocks whose lives end, or whose heap is broken, around an attach. The argument says which. */
#include "account.h"

#define CELLS 2000

struct node {
	struct node *next;
	double *payload;
};

double *before, *kept, *dangling, *fence;
struct node *ring;

/* The new block has the old one's address. */
UNSEEN static void replace(void)
{
	uintptr_t address = (uintptr_t)before;

	sweep("before[]", before, CELLS);
	free(before);

	double *after = malloc(CELLS * sizeof(double));

	CHECK((uintptr_t)after == address);
	sweep("values[] in store_all", after, CELLS - 1);
	sweep("kept[]", kept, CELLS - 2);
	free(after);
}

/* Its pointer was left as it was, and the memory is used again after the attach. */
UNSEEN static void reuse_dangling(void)
{
	double *after = malloc(CELLS * sizeof(double));

	CHECK(after == dangling);
	sweep("values[] in store_all", after, CELLS);
	free(after);
}

/* A ring of nodes that point anywhere, between headers of any size. */
UNSEEN static void corrupt(unsigned seed)
{
	struct node *nodes[CELLS];

	for (int i = 0; i < CELLS; i++)
		nodes[i] = malloc(sizeof(struct node));
	for (int i = 0; i < CELLS; i++) {
		*nodes[i] = (struct node){nodes[(i + 1) % CELLS],
					  (double *)((char *)nodes[i] + rand_r(&seed) % 100000)};
		if (rand_r(&seed) % 8 == 0)
			((volatile uint64_t *)nodes[i])[(int)(seed % 2) - 2] =
				(uint64_t)rand_r(&seed) << seed % 40 >> 20;
	}
	ring = nodes[0];
}

static void *churn(void *unused)
{
	static void *volatile slots[256];

	for (unsigned seed = 1;; sched_yield()) {
		unsigned slot = rand_r(&seed) % COUNT(slots);

		free(slots[slot]);
		slots[slot] = malloc(rand_r(&seed) % 300000);
	}
	return unused;
}

int main(int argc, char **argv)
{
	char line[64];

	CHECK(argc > 1);
	before = malloc(CELLS * sizeof(double));
	kept = malloc(CELLS * sizeof(double));
	fence = malloc(1);
	if (strcmp(argv[1], "dangling") == 0) {
		dangling = before;
		free(before);
	} else if (strcmp(argv[1], "changing") == 0) {
		start_thread(churn, NULL);
	} else if (strcmp(argv[1], "corrupt") == 0) {
		corrupt(strtoul(argv[2], NULL, 10));
	}
	CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
	await_line();
	if (strcmp(argv[1], "replace") == 0) {
		replace();
	} else if (strcmp(argv[1], "dangling") == 0) {
		reuse_dangling();
	} else if (strcmp(argv[1], "fork") == 0) {
		pid_t child = fork();

		if (!child) {
			sweep("kept[]", kept, CELLS);
			_exit(0);
		}
		CHECK(waitpid(child, NULL, 0) == child);
	} else {
		/* Nothing here allocates, as printf() would. */
		store_all(kept, CELLS);
		CHECK(write(STDOUT_FILENO, line,
			    snprintf(line, sizeof(line), "object %d kept[]\n", CELLS)) > 0);
	}
	CHECK(write(STDOUT_FILENO, "done\n", 5) == 5);
	await_line();
	_exit(0);
}
