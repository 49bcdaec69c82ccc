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

struct store {
	uint64_t *tags;	 /* by set. Under LRU and FIFO the newest comes first, empty ways last */
	uint32_t *marks; /* beside the tags: LFU's counts, SRRIP's predictions */
	uint64_t sets;
	uint32_t ways;
	enum policy policy;
	uint64_t random;
};

struct store *store_new(uint64_t sets, uint32_t ways, enum policy policy);
void store_free(struct store *store);

/* Returns whether the tag was there. It is afterwards. */
bool store_access(struct store *store, uint64_t tag);
bool store_holds(const struct store *store, uint64_t tag);
/* Returns whether the tag was there. */
bool store_invalidate(struct store *store, uint64_t tag);

static inline size_t store_first_way(const struct store *store, uint64_t tag)
{
	uint64_t number = tag & ((UINT64_C(1) << STORE_SPACE_SHIFT) - 1), mask = store->sets - 1;

	return (G_LIKELY(!(store->sets & mask)) ? number & mask : number % store->sets) *
	       store->ways;
}

/* As store_access(), and quicker for the most common hit. */
static inline bool store_touch(struct store *store, uint64_t tag)
{
	return (!store->marks && store->tags[store_first_way(store, tag)] == tag) ||
	       store_access(store, tag);
}
