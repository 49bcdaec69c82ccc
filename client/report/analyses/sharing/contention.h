/*
 * A cache line that is followed byte by byte, to tell true sharing from false. A transfer is true
 * if a transfer would also have happened, at that access or before the line next moves, were every
 * byte a line of its own.
 *
 * Bit i of a mask is byte i of the line, or its i-th 64th if the line is longer than 64 bytes.
 */
#pragma once

#include "proto/tracerd.h"

#include <glib.h>
#include <stdbool.h>

enum verdict {
	VERDICT_FALSE,
	VERDICT_UNKNOWN, /* it depends on accesses from before the line was followed */
	VERDICT_TRUE,
};

/* What an address belonged to when it was touched. */
struct object_ref {
	uint32_t object;
	uint64_t base;
	bool is_left_out; /* of the report, by the options */
};

/* One instruction of one thread, at one address of the line. */
struct site {
	const struct tracerd_instruction *instruction;
	struct object_ref data;
	uint64_t address, transfers;
	uint32_t size;
	bool write;
};

struct side {
	uint32_t thread;
	uint32_t site_count;
	struct site *sites;
	uint64_t read, written;
	uint64_t owned; /* bytes that no other thread has a copy of */
	uint64_t transfers;
	uint32_t next_owner; /* while it owns any */
};

struct contention {
	uint64_t line, address; /* in its home, and as it was first touched */
	uint32_t space;
	uint32_t owner; /* the last thread to take the line */
	uint64_t transfers;
	uint64_t verdicts[VERDICT_TRUE + 1]; /* of the transfers that are settled */

	/* The latest transfer, whose verdict can still rise. */
	struct {
		const struct tracerd_instruction *instruction;
		struct object_ref data;
		enum verdict verdict;
	} open;

	uint64_t touched, dirty, shared;
	uint64_t maybe_touched, maybe_dirty; /* before the line was followed */

	struct side *sides;
	uint32_t side_count, current;
	/* The sides that own bytes, so at most 64, are a list of positions plus 1. */
	uint32_t first_owner;
	GHashTable *positions; /* thread -> position plus 1; NULL while the sides are few */
	size_t footprint;      /* bytes of memory that it takes */
};

static inline uint64_t byte_mask(unsigned shift, uint64_t first, uint64_t last)
{
	uint64_t within = (UINT64_C(1) << shift) - 1;
	unsigned coarseness = shift > 6 ? shift - 6 : 0;

	return UINT64_MAX << ((first & within) >> coarseness) &
	       UINT64_MAX >> (63 - ((last & within) >> coarseness));
}

struct contention *contention_new(uint32_t space, uint64_t line);
void contention_free(struct contention *contention);
/* Says that until now only this thread touched the line, and wrote exactly these bytes. */
void contention_set_past(struct contention *contention, uint32_t thread, uint64_t written);

/* Adds the side if it is new. Valid until another is added. */
struct side *contention_side(struct contention *contention, uint32_t thread);
/* What this access says about the open transfer. */
enum verdict contention_touch(struct contention *contention, struct side *side, uint64_t bytes,
			      bool write);
/* The side's site with this one's instruction, address, object and direction; added if new. */
struct site *contention_site(struct contention *contention, struct side *side,
			     const struct site *like);

/* That of most of its transfers. */
enum verdict contention_verdict(const struct contention *contention);
