#include "client/report/analyses/cache/ranked.h"

#include "client/common/containers.h"

#define WAYS_IN_ORDER UINT64_C(0xfedcba9876543210)

struct ranked *ranked_new(uint64_t sets, uint32_t ways)
{
	static const char what[] = "a simulated cache";
	struct ranked *cache = SCOPE_NEW(struct ranked, 1);

	cache->sets = OWNED(memory_aligned(sets, sizeof(*cache->sets), what), g_free);
	cache->tags = OWNED(memory_aligned(sets * ways, sizeof(*cache->tags), what), g_free);
	cache->set_count = sets;
	cache->ways = ways;
	cache->last_shift = 4 * (ways - 1);
	for (uint64_t i = 0; i < sets; i++)
		cache->sets[i] = (struct ranked_set){.order = WAYS_IN_ORDER};
	return cache;
}

bool ranked_invalidate(const struct ranked *cache, uint64_t tag)
{
	uint64_t number = tag_set(tag, cache->set_count);
	struct ranked_set *set = &cache->sets[number];
	uint64_t way = ranked_find(set, &cache->tags[number * cache->ways], tag);

	if (way == RANKED_MAX_WAYS)
		return false;

	/* It becomes the least recent, and so is filled next. */
	uint64_t newer = ranked_up_to(set->order, way) >> 4;
	uint64_t without = (set->order & newer) | (set->order >> 4 & ~newer);

	set->order =
		(without & ((UINT64_C(1) << cache->last_shift) - 1)) | way << cache->last_shift;
	set->fingerprints[way] = 0;
	return true;
}
