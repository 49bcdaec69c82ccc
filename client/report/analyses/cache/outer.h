/*
 * The levels behind the first, of either the caches or the TLBs. No level affects one before it, so
 * the first levels only post errands, which another thread can run in the same order. All misses
 * are counted here.
 */
#pragma once

#include "client/report/analyses/cache/counts.h"

#define NO_OBJECT UINT32_MAX
#define EVERY_CORE UINT32_MAX

enum errand_kind {
	ERRAND_CODE_MISS,
	ERRAND_DATA_MISS,
	ERRAND_PREFETCH,
	ERRAND_INVALIDATE, /* in the caches of `holder` that the present core does not use */
	ERRAND_FLUSH,
	ERRAND_SWITCH, /* later errands are of this core and thread */
};

struct errand {
	union {
		uint64_t tag;
		const struct outer_core *core;
	};
	union {
		uint32_t instruction, thread;
		uint32_t holder; /* cores count from 0 as they first run; or EVERY_CORE */
	};
	uint32_t object;
	uint8_t kind;
	bool continues; /* it is another line of the access that missed last */
};

/* Where the next errand goes. */
struct outer {
	struct errand *next, *end;
	struct outer_work *work;
};

/* `first` is LEVEL_L1I or LEVEL_ITLB. */
void outer_start(struct outer *outer, const struct layout *layout, enum level first,
		 bool on_thread);
/* For ERRAND_SWITCH. `index` is a position in layout.cores, and each is made once. */
const struct outer_core *outer_core_new(struct outer *outer, uint32_t index);
void outer_send(struct outer *outer);
/* Runs all errands, and adds up what they have counted. */
void outer_finish(struct outer *outer, struct cache_counts *sums);

static inline void outer_post(struct outer *outer, struct errand errand)
{
	*outer->next++ = errand;
	if (G_UNLIKELY(outer->next == outer->end))
		outer_send(outer);
}
