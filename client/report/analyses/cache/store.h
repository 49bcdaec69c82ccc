/* One set-associative cache or TLB. It holds tags, which are line or page numbers, and no data. */
#pragma once

#include "client/report/analyses/cache/tag.h"

#include <stdbool.h>

enum policy {
	POLICY_LRU,
	POLICY_FIFO,
	POLICY_LFU,
	POLICY_SRRIP,
	POLICY_RANDOM,
	POLICY_COUNT,
};

extern const char *const policy_names[POLICY_COUNT];

#define STORE_EMPTY UINT64_MAX
#define STORE_HINT_BITS 11
#define STORE_HINTS (1 << STORE_HINT_BITS)
/* Ways are searched so many at a time. */
#define STORE_GROUP 8

struct store {
	/*
	 * Sets are whole groups. A group is its ways' tags, followed by their marks: by policy a
	 * time, a count or a prediction. The way with the lowest mark is evicted.
	 */
	uint64_t *groups;
	uint16_t *fingerprints; /* a short hash of each way's tag */
	uint64_t *keys;		/* see lowest_way() */
	uint64_t sets;
	uint32_t ways, padded_ways;
	unsigned way_bits;
	enum policy policy;
	uint64_t random;
	uint64_t evicted; /* by the latest miss; or STORE_EMPTY */
	/* Under LRU, where a tag of this index was last. A hit then needs no search. */
	uint64_t *hints[STORE_HINTS];
};

struct store *store_new(uint64_t sets, uint32_t ways, enum policy policy);

/* Returns whether the tag was there. It is afterwards. `now` grows with each call, from 1. */
bool store_access(struct store *store, uint64_t tag, uint64_t now);
/* The same, and leaves a hint. */
bool store_access_and_hint(struct store *store, uint64_t tag, uint64_t now);
bool store_holds(const struct store *store, uint64_t tag);
/* Returns whether the tag was there. */
bool store_invalidate(struct store *store, uint64_t tag);

/*
 * The low bits of about 1.04 times the tag. Neighbours stay close, and arrays that lie a power of
 * two apart do not take each other's hints.
 */
static inline uint32_t store_hint_index(uint64_t tag)
{
	return (uint32_t)tag * ((1U << (32 - STORE_HINT_BITS)) + 81007) >> (32 - STORE_HINT_BITS);
}

/* If the result points to the tag, then store_refresh() is all that an access has to do. */
static inline uint64_t *store_hint(const struct store *store, uint64_t tag)
{
	return store->hints[store_hint_index(tag)];
}

static inline void store_refresh(uint64_t *way, uint64_t now)
{
	way[STORE_GROUP] = now;
}

/* As store_access(), and quicker for a first level, where most accesses hit. */
static inline bool store_touch(struct store *store, uint64_t tag, uint64_t now)
{
	uint64_t *way = store_hint(store, tag);

	if (*way != tag)
		return store_access_and_hint(store, tag, now);
	store_refresh(way, now);
	return true;
}
