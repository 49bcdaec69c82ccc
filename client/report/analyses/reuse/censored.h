/*
 * Reuse in a trace of bursts. A line's first touch in a burst has an unknown distance, which is at
 * least the number of lines that the burst has touched so far.
 */
#pragma once

#include "client/report/analyses/reuse/distances.h"
#include "client/report/framework/analysis.h"

/* Four to an octave, as the sizes of a curve are. */
#define DISTANCE_CLASSES (4 * 32)

struct censored {
	uint64_t reuses[DISTANCE_CLASSES], at_least[DISTANCE_CLASSES];
};

/* Takes what distances_touch() has just returned. */
void censored_count(struct censored *counts, const struct distances *distances, uint64_t distance);
/* Adds "accesses", "unknown", "histogram" and "curve". */
void censored_report(const struct censored *counts, unsigned shift, json_t *result);
