/* Allocates through wrappers of several kinds, and gives the account of each block. */
#include "account.h"

#define CELLS 3000

struct mesh {
	long cells;
	double *velocity;
};

struct particle {
	double mass, charge;
};

UNSEEN static void *checked(size_t size)
{
	void *block = malloc(size);

	CHECK(block);
	return block;
}

UNSEEN static void *zeroed(size_t size)
{
	char *block = checked(size);

	block[0] = 0;
	return block;
}

UNSEEN static void *aligned(size_t size)
{
	void *block;

	CHECK(posix_memalign(&block, 64, size) == 0);
	return block;
}

static inline __attribute__((always_inline)) void *inlined(size_t size)
{
	void *block = malloc(size);

	CHECK(block);
	return block;
}

UNSEEN static void mesh_init(struct mesh *mesh, long cells)
{
	mesh->cells = cells;
	mesh->velocity = malloc(cells * sizeof(double)); /* in mesh_init */
}

UNSEEN static void charge(volatile struct particle *all, long count)
{
	for (long i = 0; i < count; i++)
		all[i].charge = 1;
}

struct mesh fine, coarse;

int main(void)
{
	double *prices = checked(CELLS * sizeof(double));  /* prices */
	double *volumes = checked(CELLS * sizeof(double)); /* volumes */
	double *sums = zeroed(CELLS * sizeof(double));	   /* sums */
	double *squares = zeroed(CELLS * sizeof(double));  /* squares */
	double *left = aligned(CELLS * sizeof(double));	   /* left */
	double *right = aligned(CELLS * sizeof(double));   /* right */
	double *up = inlined(CELLS * sizeof(double));	   /* up */
	double *down = inlined(CELLS * sizeof(double));	   /* down */
	struct particle *particles = malloc(CELLS * sizeof(*particles));

	mesh_init(&fine, CELLS);   /* fine.velocity */
	mesh_init(&coarse, CELLS); /* coarse.velocity */
	sweep("prices", prices, CELLS - 10);
	sweep("volumes", volumes, CELLS - 20);
	sweep("sums", sums, CELLS - 30);
	sweep("squares", squares, CELLS - 40);
	sweep("left", left, CELLS - 50);
	sweep("right", right, CELLS - 60);
	sweep("up", up, CELLS - 70);
	sweep("down", down, CELLS - 80);
	sweep("fine.velocity", fine.velocity, CELLS - 90);
	sweep("coarse.velocity", coarse.velocity, CELLS - 100);
	charge(particles, CELLS);
	SAY("field %d particles[].charge", CELLS);
	SAY("done");
	free(prices);
	free(volumes);
	free(sums);
	free(squares);
	free(left);
	free(right);
	free(up);
	free(down);
	free(particles);
	return 0;
}
