/* Cuts one thread's run into intervals, and describes each by its code and its misses. */
#pragma once

#include "client/report/analyses/cache/hierarchy.h"

/* SimPoint's authors found so many dimensions enough for any basic-block vector. */
#define CODE_DIMENSIONS 15
#define PROBES 4

enum figure {
	FIGURE_ACCESSES,
	FIGURE_FIRST_LEVEL, /* misses, as are the next two */
	FIGURE_SECOND_LEVEL,
	FIGURE_LAST_LEVEL,
	/* And in direct-mapped caches from 8K to 4M, so that the windows suit other machines too.
	 */
	FIGURE_FIRST_PROBE,
	FIGURES = FIGURE_FIRST_PROBE + PROBES,
};

struct interval {
	uint64_t start, instructions;
	double code[CODE_DIMENSIONS]; /* the mean of a random vector for each instruction */
	uint64_t figures[FIGURES];
};

struct intervals {
	GArray *all;
	uint64_t length, position;
	struct hierarchy *hierarchy;
	struct interval open;
	uint64_t figures_before[FIGURE_FIRST_PROBE];
	uint64_t *probes[PROBES]; /* a line for each set */
	struct dense paths;
	GArray *touched; /* uint32_t: the paths that the open interval has */
};

struct intervals *intervals_new(const struct layout *layout, uint64_t length);
/* Takes the records of WANT_RUNS, and accesses. An interval ends with the run in which it is full.
 */
void intervals_take(struct intervals *intervals, const struct tracerd_batch *batch);
/* Ends the open one, which may be short. */
void intervals_finish(struct intervals *intervals);
