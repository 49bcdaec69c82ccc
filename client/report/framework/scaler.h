/*
 * Scales an analysis's counters from bursts to the whole run. The analysis counts as usual. After
 * each burst its counters are added, with that burst's weight, to sums that are kept here, and are
 * cleared. Before a result is made, estimates are written back in their place.
 */
#pragma once

#include "client/common/containers.h"

/* Bursts are dealt to so many groups. An estimate without each shows how far all may be off. */
#define SCALER_GROUPS 12

/* The estimates: from 0, without one group; and these. */
enum {
	VARIANT_OTHER_PACE = SCALER_GROUPS, /* if the program was as much quicker as it may be */
	VARIANT_WHOLE,
};

struct scaler {
	enum {
		SCALER_DISCARDS, /* what has only warmed a simulation up */
		SCALER_ADDS,
		SCALER_RESTORES,
	} action;
	bool is_last; /* of the additions; nothing is consumed after it */

	unsigned variant; /* the group to add to, or the estimate to restore */
	double weight, other_weight;
	struct dense series; /* pointers to a dense of positions in `sums`, plus 1 */
	size_t series_count; /* so far in this action */
	struct dense sums;
	size_t sum_count;
};

/* A series is counters that keep their positions. Each action must meet all in the same order. */
void scaler_begin_series(struct scaler *scaler);
void scaler_take(struct scaler *scaler, size_t position, void *counters, size_t bytes);

/* These are a series each, of nothing but uint64_t. */
static inline void scale_counters(struct scaler *scaler, void *counters, size_t bytes)
{
	scaler_begin_series(scaler);
	scaler_take(scaler, 0, counters, bytes);
}

#define SCALE(scaler, object) scale_counters(scaler, object, sizeof(*(object)))
#define SCALE_DENSE(scaler, dense, type) \
	scale_counters(scaler, (dense)->items, (dense)->count * sizeof(type))

void scale_members(struct scaler *scaler, const struct dense *dense, size_t item_size,
		   size_t offset, size_t bytes);
void scale_rows(struct scaler *scaler, const struct table *table, size_t first_row, size_t offset,
		size_t bytes);

#define MEMBER_OF(type, member) offsetof(type, member), sizeof(((type *)0)->member)
#define SCALE_MEMBERS(scaler, dense, type, member) \
	scale_members(scaler, dense, sizeof(type), MEMBER_OF(type, member))
#define SCALE_ROWS(scaler, table, type, member) \
	scale_rows(scaler, table, 0, MEMBER_OF(type, member))
