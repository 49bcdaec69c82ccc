#include "client/report/cache/store.h"

#include "client/report/memory.h"

/* SRRIP's two-bit predictions of when a line is next used. An empty way's mark is 0. */
enum {
	SRRIP_DISTANT = 1,
	SRRIP_NEW = 2,
	SRRIP_SOON = 4,
};

const char *const policy_names[POLICY_COUNT] = {"lru", "fifo", "lfu", "srrip", "random"};

struct store *store_new(uint64_t sets, uint32_t ways, enum policy policy)
{
	struct store *store = g_new(struct store, 1);

	*store = (struct store){.sets = sets, .ways = ways, .policy = policy, .random = 1};
	store->all = memory_resize(NULL, sets * ways, sizeof(struct way), "a simulated cache");
	for (size_t i = 0; i < sets * ways; i++)
		store->all[i] = (struct way){.tag = STORE_EMPTY};
	return store;
}

void store_free(struct store *store)
{
	if (store)
		g_free(store->all);
	g_free(store);
}

static struct way *set_of(const struct store *store, uint64_t tag)
{
	uint64_t number = tag & ((UINT64_C(1) << STORE_SPACE_SHIFT) - 1), mask = store->sets - 1;

	return store->all +
	       (G_LIKELY(!(store->sets & mask)) ? number & mask : number % store->sets) *
		       store->ways;
}

/* `ways` if it is not there. Where it stops cannot be predicted, so it does not stop early. */
static uint32_t find_way(const struct way *set, uint32_t ways, uint64_t tag)
{
	uint32_t found = ways;

	for (uint32_t way = 0; way < ways; way++)
		found = set[way].tag == tag ? way : found;
	return found;
}

static uint32_t choose_victim(struct store *store, struct way *set)
{
	uint64_t lowest = UINT64_MAX;
	uint32_t victim = 0;

	for (uint32_t way = 0; way < store->ways; way++) {
		victim = set[way].mark < lowest ? way : victim;
		lowest = MIN(lowest, set[way].mark);
	}
	if (lowest && store->policy == POLICY_RANDOM) {
		/* A fixed sequence (Knuth's MMIX generator), so that a report can be repeated. */
		store->random = store->random * 6364136223846793005U + 1442695040888963407U;
		return (store->random >> 32) * store->ways >> 32;
	}
	if (lowest && store->policy == POLICY_SRRIP)
		for (uint32_t way = 0; way < store->ways; way++)
			set[way].mark -= lowest - SRRIP_DISTANT;
	return victim;
}

bool store_access(struct store *store, uint64_t tag)
{
	struct way *set = set_of(store, tag);
	uint32_t found = find_way(set, store->ways, tag);
	bool hit = found < store->ways;
	struct way *way = &set[hit ? found : choose_victim(store, set)];

	way->tag = tag;
	store->hints[tag % STORE_HINTS] = way - store->all;
	if (store->policy == POLICY_SRRIP)
		way->mark = hit ? SRRIP_SOON : SRRIP_NEW;
	else if (store->policy == POLICY_LFU)
		way->mark = hit ? way->mark + 1 : 1;
	else if (store->policy == POLICY_LRU || !hit)
		way->mark = ++store->clock;
	return hit;
}

bool store_holds(const struct store *store, uint64_t tag)
{
	return find_way(set_of(store, tag), store->ways, tag) < store->ways;
}

bool store_invalidate(struct store *store, uint64_t tag)
{
	struct way *set = set_of(store, tag);
	uint32_t way = find_way(set, store->ways, tag);

	if (way < store->ways)
		set[way] = (struct way){.tag = STORE_EMPTY};
	return way < store->ways;
}
