/*
 * Heat flow on a grid that is cut into one tile for each thread, with two common faults: the main
 * thread initialises everything, and the threads' residuals share cache lines.
 * Usage: stencil TILES_DOWN TILES_ACROSS STEPS
 */
#include "target.h"

#include <math.h>
#include <omp.h>

#define TILE 64
#define MAX_TILES 256

typedef double tile[TILE][TILE];

static tile grid[MAX_TILES], next[MAX_TILES];
static volatile double residuals[MAX_TILES];
static int down, across;

/* The grid wraps around. y and x may lie one cell outside the tile. */
static inline double at(tile *tiles, int self, int y, int x)
{
	int row = (self / across + down + (y >= TILE) - (y < 0)) % down;
	int column = (self % across + across + (x >= TILE) - (x < 0)) % across;

	return tiles[row * across + column][y & (TILE - 1)][x & (TILE - 1)];
}

static void relax(tile *from, tile *to, int self)
{
	for (int y = 0; y < TILE; y++) {
		for (int x = 0; x < TILE; x++) {
			double mean = (at(from, self, y - 1, x) + at(from, self, y + 1, x) +
				       at(from, self, y, x - 1) + at(from, self, y, x + 1)) /
				      4;

			residuals[self] += fabs(mean - from[self][y][x]);
			to[self][y][x] = mean;
		}
	}
}

static void initialise(int tiles)
{
	for (int i = 0; i < tiles; i++)
		for (int y = 0; y < TILE; y++)
			for (int x = 0; x < TILE; x++)
				grid[i][y][x] = x * y;
}

int main(int argc, char **argv)
{
	CHECK(argc == 4);
	down = (int)strtol(argv[1], NULL, 10);
	across = (int)strtol(argv[2], NULL, 10);

	int steps = (int)strtol(argv[3], NULL, 10), tiles = down * across;

	CHECK(tiles > 0 && tiles <= MAX_TILES);
	initialise(tiles);
#pragma omp parallel num_threads(tiles)
	for (int step = 0; step < steps; step++) {
		relax(step % 2 ? next : grid, step % 2 ? grid : next, omp_get_thread_num());
#pragma omp barrier
	}
	SAY("%g", residuals[0]);
	return 0;
}
