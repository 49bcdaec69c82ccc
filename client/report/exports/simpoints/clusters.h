/* Groups intervals that are alike, by k-means, and picks one to stand for each group. */
#pragma once

#include "client/report/exports/simpoints/intervals.h"

struct point {
	uint64_t interval; /* its position */
	double weight;	   /* its group's share of the instructions */
};

/* As few as give the whole run's figures closely, and at most so many; in order of time. */
GArray *clusters_choose(const GArray *intervals, unsigned most);
/* For each instruction: of the whole run if `points` is NULL, and else as they estimate it. */
double clusters_estimate(const GArray *intervals, const GArray *points, enum figure figure);
