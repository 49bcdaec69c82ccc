/* What the translator keeps for the whole trace, for each address space and for each thread. */
#pragma once

#include "daemon/worker/engines/x86/exact/single.h"
#include "daemon/worker/engines/x86/translate/ahead.h"
#include "daemon/worker/engines/x86/translate/bell.h"
#include "daemon/worker/engines/x86/translate/cache/cache.h"
#include "daemon/worker/engines/x86/translate/cache/robust_word.h"
#include "daemon/worker/engines/x86/translate/log/rings.h"

struct translator {
	struct rings rings;
	int timer;	    /* for ticks.h, or -1 */
	GQueue listened_to; /* the threads whose misses are answered without a stop */
	int64_t listen_until_us;
	unsigned unanswered; /* misses in a row that have needed a stop */
	unsigned polls;
	uint64_t granted; /* instructions that counting threads may yet run unheard */
	uint64_t memory;  /* shared with targets, in bytes */

	GQueue direct; /* the guests that are */
	atomic_bool bell_has_rung;
	int64_t last_call_us;
};

struct host {
	struct cache cache;
	struct ahead ahead;
	struct robust_word *robust_word; /* these two are NULL until they are needed */
	struct bell *bell;
	GPtrArray *areas;  /* the worker's views, by number */
	GQueue free_areas; /* numbers */
	bool flush_wanted;
	bool fold_wanted; /* see rests.h */
};

/* See direct.h. */
struct direct {
	int credit;
	bool is_due; /* for its next run */
	bool is_on, has_rung;
	GList link;
	uint64_t calls_seen;
	int64_t looked_us, recalled_us;
};

struct guest {
	struct thread *thread;
	struct ring *ring;
	unsigned area;
	uint64_t native_gs_base;

	/* While the thread is in the cache, or at the doorbell with its ring still active. */
	bool running;
	enum flavour flavour;
	uint64_t cursor; /* as of the last stop */
	uint64_t grant;
	struct direct direct;

	bool waiting; /* it is kept stopped until its ring has room */
	bool listened_to;
	bool sample_due;
	uint8_t behind;	    /* as in the point of its last stop */
	bool lookup_missed; /* the pc that it goes on from needs a landing */
	bool is_at_rare;    /* its next instruction must not run from the cache */
	uint64_t touched;   /* the code that it was last sent to fault in */

	bool runs_natively; /* from these registers */
	struct user_regs_struct native_start;
};

static inline struct translator *translator_of(const struct thread *thread)
{
	return thread->tracer->engine;
}

static inline struct host *host_of(const struct thread *thread)
{
	return thread->space->engine;
}

static inline bool is_running_in_cache(const struct thread *thread)
{
	return thread->in_engine && thread->stop == STOP_NONE;
}
