/* One thread's watchpoints. */
#pragma once

#include "common/debug_registers.h"
#include "daemon/worker/engines/perf/collector.h"
#include "daemon/worker/observers/watches.h"

struct pieces {
	unsigned count;
	struct watch_range at[DEBUG_REGISTERS];
};

/* Splits the ranges. Fails if they need more registers than there are. */
bool pieces_from_list(const struct watch_list *list, struct pieces *pieces, GError **error);

/*
 * The kernel drops what does not fit in a ring, and stacks fill one fast. So a hit's record has
 * only the top of the stack. Where a debug register is spare, a twin on the same piece puts a deep
 * copy in a ring of its own, which may overflow without the loss of a hit.
 */
struct point {
	struct watch_range piece;
	struct event event, twin;
	uint64_t hits, counted_since_ns, twin_rests_until_ns;
};

struct points {
	struct perf_buffer buffer; /* first */
	struct point at[DEBUG_REGISTERS];
	/* One access can trap in several registers, and each makes a record. */
	struct user_regs_struct last_regs;
	unsigned last_points;
};

struct points *points_new(struct thread *thread, GError **error);
/* Drains the collector first. */
void points_free(struct points *points);

/* Makes these the pieces that the thread watches. It may drain the collector. */
bool points_set(struct points *points, const struct pieces *pieces, GError **error);

/* The point whose trap this is; NULL if it only repeats the last. May deepen the sample's stack. */
const struct point *points_claim(struct points *points, struct perf_sample *sample);
