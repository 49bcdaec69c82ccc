/* Follows the bursts of a trace, and gives each its weight in the counters of some analyses. */
#pragma once

#include "client/report/framework/scaler.h"
#include "client/report/framework/trace.h"

#define ESTIMATOR_WANTS (TRACERD_WANT_BLOCKS | TRACERD_WANT_EVENTS)

struct estimator *estimator_new(struct trace *trace);
/* With `warms`, the first part of each burst is not counted. Returns what stands for it below. */
struct estimate *estimator_add(struct estimator *estimator,
			       void (*scale)(void *state, struct scaler *scaler), void *state,
			       bool warms);
/* Comes before the analyses get the batch. Returns whether a burst has just begun. */
bool estimator_follow(struct estimator *estimator, const struct tracerd_batch *batch);
/* At the end of the trace. Afterwards the counters hold their estimates. */
void estimator_finish(struct estimator *estimator);

/* What `finish` makes of the estimates, with intervals. Counting can go on if a burst has just
 * begun. */
json_t *estimate_result(struct estimate *estimate, json_t *(*finish)(void *state, GError **error),
			GError **error);
