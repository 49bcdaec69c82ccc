/* One set-associative cache or TLB. It holds tags, which are line or page numbers, and no data. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum policy {
	POLICY_LRU,
	POLICY_FIFO,
	POLICY_LFU,
	POLICY_SRRIP,
	POLICY_RANDOM,
	POLICY_COUNT,
};

extern const char *const policy_names[POLICY_COUNT];

/* Bits of a tag from here up name the address space, and do not choose the set. */
#define STORE_SPACE_SHIFT 48
#define STORE_EMPTY UINT64_MAX

#define STORE_HINTS 4096

struct way {
	uint64_t tag;
	uint64_t mark; /* by policy: a time, a count or a prediction. The lowest is evicted */
};

struct store {
	struct way *all; /* by set */
	uint64_t sets;
	uint32_t ways;
	enum policy policy;
	uint64_t clock, random;
	/* Under LRU, where a tag with these low bits was last. A hit then needs no search. */
	uint32_t hints[STORE_HINTS];
};

struct store *store_new(uint64_t sets, uint32_t ways, enum policy policy);
void store_free(struct store *store);

/* Returns whether the tag was there. It is afterwards. */
bool store_access(struct store *store, uint64_t tag);
bool store_holds(const struct store *store, uint64_t tag);
/* Returns whether the tag was there. */
bool store_invalidate(struct store *store, uint64_t tag);

/* As store_access(), and quicker for most hits. */
static inline bool store_touch(struct store *store, uint64_t tag)
{
	struct way *way = &store->all[store->hints[tag % STORE_HINTS]];

	if (G_UNLIKELY(way->tag != tag || store->policy != POLICY_LRU))
		return store_access(store, tag);
	way->mark = ++store->clock;
	return true;
}
