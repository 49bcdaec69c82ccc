#include "client/report/cache/store.h"

#include "client/report/memory.h"

/* SRRIP's two-bit predictions of when a line is next used. */
enum {
	SRRIP_SOON = 0,
	SRRIP_NEW = 2,
	SRRIP_DISTANT = 3,
};

const char *const policy_names[POLICY_COUNT] = {"lru", "fifo", "lfu", "srrip", "random"};

struct store *store_new(uint64_t sets, uint32_t ways, enum policy policy)
{
	struct store *store = g_new(struct store, 1);

	*store = (struct store){.sets = sets, .ways = ways, .policy = policy, .random = 1};
	store->tags = memory_resize(NULL, sets * ways, sizeof(uint64_t), "a simulated cache");
	memset(store->tags, 0xff, sets * ways * sizeof(uint64_t));
	if (policy == POLICY_LFU || policy == POLICY_SRRIP)
		store->marks = memory_zeroed(sets * ways, sizeof(uint32_t), "a simulated cache");
	return store;
}

void store_free(struct store *store)
{
	if (!store)
		return;
	g_free(store->tags);
	g_free(store->marks);
	g_free(store);
}

/* `ways` if it is not there. */
static uint32_t find_way(const uint64_t *set, uint32_t ways, uint64_t tag)
{
	uint32_t way = 0;

	while (way < ways && set[way] != tag)
		way++;
	return way;
}

/* Puts the tag first, and moves the others back as far as its old place or out of the set. */
static bool move_to_front(uint64_t *set, uint32_t ways, uint64_t tag)
{
	uint64_t carried = tag;

	for (uint32_t way = 0; way < ways; way++) {
		uint64_t displaced = set[way];

		set[way] = carried;
		if (displaced == tag)
			return true;
		carried = displaced;
	}
	return false;
}

static uint32_t choose_victim(struct store *store, size_t first)
{
	uint32_t victim = find_way(store->tags + first, store->ways, STORE_EMPTY);

	if (victim < store->ways)
		return victim;
	if (store->policy == POLICY_RANDOM) {
		/* A fixed sequence (Knuth's MMIX generator), so that a report can be repeated. */
		store->random = store->random * 6364136223846793005U + 1442695040888963407U;
		return (store->random >> 32) * store->ways >> 32;
	}

	uint32_t *marks = store->marks + first;

	victim = 0;
	for (uint32_t way = 1; way < store->ways; way++)
		if (store->policy == POLICY_LFU ? marks[way] < marks[victim]
						: marks[way] > marks[victim])
			victim = way;
	if (store->policy == POLICY_SRRIP) {
		uint32_t ageing = SRRIP_DISTANT - marks[victim];

		for (uint32_t way = 0; way < store->ways; way++)
			marks[way] += ageing;
	}
	return victim;
}

bool store_access(struct store *store, uint64_t tag)
{
	size_t first = store_first_way(store, tag);
	uint64_t *set = store->tags + first;

	if (store->policy == POLICY_LRU)
		return move_to_front(set, store->ways, tag);

	uint32_t way = find_way(set, store->ways, tag);
	bool hit = way < store->ways;

	if (store->policy == POLICY_FIFO)
		return hit || move_to_front(set, store->ways, tag);
	if (!hit) {
		way = choose_victim(store, first);
		set[way] = tag;
	}
	if (store->policy == POLICY_SRRIP)
		store->marks[first + way] = hit ? SRRIP_SOON : SRRIP_NEW;
	else if (store->policy == POLICY_LFU)
		store->marks[first + way] =
			hit ? MIN(store->marks[first + way], UINT32_MAX - 1) + 1 : 1;
	return hit;
}

bool store_holds(const struct store *store, uint64_t tag)
{
	return find_way(store->tags + store_first_way(store, tag), store->ways, tag) < store->ways;
}

bool store_invalidate(struct store *store, uint64_t tag)
{
	uint64_t *set = store->tags + store_first_way(store, tag);
	uint32_t way = find_way(set, store->ways, tag);

	if (way == store->ways)
		return false;
	if (store->policy == POLICY_LRU || store->policy == POLICY_FIFO)
		for (; way + 1 < store->ways; way++)
			set[way] = set[way + 1];
	set[way] = STORE_EMPTY;
	return true;
}
