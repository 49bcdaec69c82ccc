/*
 * Exact reuse distances: how many other lines were touched between two touches of a line.
 *
 * Each line carries the stamp of its last touch, and a bitmap marks the stamps that are still some
 * line's last. A distance is the number of marks after a stamp, which a Fenwick tree over the
 * bitmap's words gives in logarithmic time. Stamps are renumbered when they run out, so memory
 * follows the number of lines, not the length of the trace.
 */
#pragma once

#include "client/common/sparse.h"

/* Stamps have 32 bits, and some must be free. */
#define DISTANCES_MAX_LINES (3U << 30)
#define DISTANCES_SCALES 64
#define DISTANCES_MAX_POINTS 256

/* The distinct lines in each interval of one length. */
struct working_set {
	uint32_t start; /* the first stamp of the open interval */
	uint32_t count;
	uint64_t open;
	uint64_t points[DISTANCES_MAX_POINTS];
};

struct distances {
	uint64_t touches, lines;
	struct dense histogram; /* uint64_t, by distance */

	/*
	 * Scale i has intervals of 2^i touches. The trace's length is not known in advance and sets
	 * do not add up, so all scales that may yet be the finest to fit are kept.
	 */
	struct working_set scales[DISTANCES_SCALES];
	unsigned finest;

	struct sparse stamps; /* uint32_t; 0 if never touched */
	uint64_t *marks;
	uint32_t *tree; /* over the words before that of `now` */
	uint32_t now, words;
	uint64_t last_line;
	uint32_t last_space;
};

#define DISTANCE_COLD UINT64_MAX

/* The working set's intervals are 2^finest touches long, or longer if that gives too many. */
struct distances *distances_new(unsigned finest);
/* Counts a touch, and returns its distance or DISTANCE_COLD. */
uint64_t distances_touch(struct distances *distances, uint32_t space, uint64_t line);
/* As if no line had been touched. */
void distances_forget(struct distances *distances);
