#include "client/report/analyses/cache/store.h"

#include "client/common/containers.h"

#include <immintrin.h>

#define NO_WAY UINT32_MAX
#define WIDE_GROUP (2 * STORE_GROUP)
/* Between these two, the bits of a number are a normal double, and both sort alike. */
#define LEAST_KEY (UINT64_C(0x001) << 52)
#define PADDING_KEY (UINT64_C(0x7fe) << 52)

/* SRRIP's two-bit predictions of when a line is next used. An empty way's mark is 0. */
enum {
	SRRIP_DISTANT = 1,
	SRRIP_NEW = 2,
	SRRIP_SOON = 4,
};

struct set {
	uint64_t *groups;
	uint16_t *fingerprints;
};

const char *const policy_names[POLICY_COUNT] = {"lru", "fifo", "lfu", "srrip", "random"};

static inline uint64_t *tag_at(struct set set, size_t way)
{
	return set.groups + way + (way & -STORE_GROUP);
}

static inline uint64_t *mark_at(struct set set, size_t way)
{
	return tag_at(set, way) + STORE_GROUP;
}

static void make_empty(struct set set, size_t way)
{
	*tag_at(set, way) = STORE_EMPTY;
	*mark_at(set, way) = 0;
	set.fingerprints[way] = 0;
}

struct store *store_new(uint64_t sets, uint32_t ways, enum policy policy)
{
	static const char what[] = "a simulated cache";
	static uint64_t no_hint = STORE_EMPTY;
	struct store *store = SCOPE_NEW(struct store, 1);
	uint32_t padded = (ways + STORE_GROUP - 1) & -STORE_GROUP;

	*store = (struct store){
		.groups = OWNED(memory_aligned(sets * padded, 2 * sizeof(*store->groups), what),
				g_free),
		.sets = sets,
		.ways = ways,
		.padded_ways = padded,
		.way_bits = g_bit_storage(padded - 1),
		.policy = policy,
		.random = 1,
	};
	store->fingerprints =
		OWNED(memory_aligned(sets * padded, sizeof(*store->fingerprints), what), g_free);
	store->keys = OWNED(memory_aligned(padded, sizeof(*store->keys), what), g_free);
	for (size_t i = 0; i < sets * padded; i++)
		make_empty((struct set){store->groups, store->fingerprints}, i);
	for (uint32_t way = 0; way < padded; way++)
		store->keys[way] = way < ways ? LEAST_KEY + way : PADDING_KEY;
	for (size_t i = 0; i < STORE_HINTS; i++)
		store->hints[i] = &no_hint;
	return store;
}

static inline struct set set_of(const struct store *store, uint64_t tag)
{
	uint64_t number = tag_set(tag, store->sets) * store->padded_ways;

	return (struct set){store->groups + 2 * number, store->fingerprints + number};
}

static inline __m128i load(const void *from)
{
	return _mm_load_si128(from);
}

/* Takes two groups at a time, so that the usual cache needs no loop whose end is a guess. */
static inline uint32_t find(struct set set, uint32_t padded_ways, uint64_t tag)
{
	const __m128i fingerprint = _mm_set1_epi16((short)tag_fingerprint(tag));
	size_t first = 0;

	do {
		__m128i low = _mm_cmpeq_epi16(load(set.fingerprints + first), fingerprint);
		__m128i high = _mm_setzero_si128();

		if (first + STORE_GROUP < padded_ways)
			high = _mm_cmpeq_epi16(load(set.fingerprints + first + STORE_GROUP),
					       fingerprint);
		for (unsigned alike = _mm_movemask_epi8(_mm_packs_epi16(low, high)); alike;
		     alike &= alike - 1)
			if (G_LIKELY(*tag_at(set, first + __builtin_ctz(alike)) == tag))
				return first + __builtin_ctz(alike);
		first += 2 * STORE_GROUP;
	} while (first < padded_ways);
	return NO_WAY;
}

static inline __m128d rank_pair(const uint64_t *marks, const uint64_t *keys, __m128i way_bits)
{
	return _mm_castsi128_pd(_mm_add_epi64(_mm_sll_epi64(load(marks), way_bits), load(keys)));
}

static inline __m128d lowest_of_group(const uint64_t *marks, const uint64_t *keys, __m128i bits)
{
	return _mm_min_pd(
		_mm_min_pd(rank_pair(marks, keys, bits), rank_pair(marks + 2, keys + 2, bits)),
		_mm_min_pd(rank_pair(marks + 4, keys + 4, bits),
			   rank_pair(marks + 6, keys + 6, bits)));
}

static inline uint32_t way_of_lower(const struct store *store, __m128d ranks)
{
	ranks = _mm_min_sd(ranks, _mm_unpackhi_pd(ranks, ranks));
	return _mm_cvtsi128_si64(_mm_castpd_si128(ranks)) & ((UINT64_C(1) << store->way_bits) - 1);
}

/*
 * The first way with the lowest mark. SSE2 can find the least of doubles but not of integers.
 * Adding its key to a shifted mark makes it a double that ends in the number of its way.
 */
static inline uint32_t lowest_way(const struct store *store, struct set set, uint32_t padded_ways)
{
	const __m128i bits = _mm_cvtsi32_si128((int)store->way_bits);
	__m128d low = lowest_of_group(mark_at(set, 0), store->keys, bits);

	for (size_t way = STORE_GROUP; way < padded_ways; way += STORE_GROUP)
		low = _mm_min_pd(low, lowest_of_group(mark_at(set, way), store->keys + way, bits));
	return way_of_lower(store, low);
}

static inline void put(struct store *store, struct set set, uint32_t way, uint64_t tag)
{
	store->evicted = *tag_at(set, way);
	*tag_at(set, way) = tag;
	set.fingerprints[way] = tag_fingerprint(tag);
}

static uint32_t choose_victim(struct store *store, struct set set)
{
	uint32_t victim = lowest_way(store, set, store->padded_ways);
	uint64_t lowest = *mark_at(set, victim);

	if (lowest && store->policy == POLICY_RANDOM) {
		/* A fixed sequence (Knuth's MMIX generator), so that a report can be repeated. */
		store->random = store->random * 6364136223846793005U + 1442695040888963407U;
		return (store->random >> 32) * store->ways >> 32;
	}
	if (lowest && store->policy == POLICY_SRRIP)
		for (uint32_t way = 0; way < store->ways; way++)
			*mark_at(set, way) -= lowest - SRRIP_DISTANT;
	return victim;
}

static G_GNUC_NO_INLINE bool access_by_policy(struct store *store, uint64_t tag, uint64_t now)
{
	struct set set = set_of(store, tag);
	uint32_t way = find(set, store->padded_ways, tag);
	bool hit = way != NO_WAY;

	if (!hit) {
		way = choose_victim(store, set);
		put(store, set, way, tag);
	}

	uint64_t *mark = mark_at(set, way);

	if (store->policy == POLICY_SRRIP)
		*mark = hit ? SRRIP_SOON : SRRIP_NEW;
	else if (store->policy == POLICY_LFU)
		*mark = hit ? *mark + 1 : 1;
	else if (!hit)
		*mark = now;
	return hit;
}

static inline __attribute__((always_inline)) bool
access_by_age(struct store *store, uint32_t padded_ways, uint64_t tag, uint64_t now, bool hint)
{
	struct set set = set_of(store, tag);
	uint32_t way = find(set, padded_ways, tag);
	bool hit = way != NO_WAY;

	if (!hit) {
		way = lowest_way(store, set, padded_ways);
		put(store, set, way, tag);
	}
	*mark_at(set, way) = now;
	if (hint)
		store->hints[store_hint_index(tag)] = tag_at(set, way);
	return hit;
}

/* For a TLB with many ways: the same as find() and lowest_way(), on twice as many at a time. */
static __attribute__((target("avx2"))) bool access_wide(struct store *store, uint64_t tag,
							uint64_t now)
{
	const __m256i fingerprint = _mm256_set1_epi16((short)tag_fingerprint(tag));
	const __m256i bits = _mm256_set1_epi64x(store->way_bits);
	struct set set = set_of(store, tag);
	size_t way = NO_WAY;

	for (size_t first = 0; first < store->padded_ways; first += WIDE_GROUP) {
		__m256i same = _mm256_cmpeq_epi16(
			_mm256_load_si256((const __m256i *)(set.fingerprints + first)),
			fingerprint);

		for (unsigned alike = _mm256_movemask_epi8(same) & 0x55555555; alike;
		     alike &= alike - 1)
			if (*tag_at(set, first + __builtin_ctz(alike) / 2) == tag)
				way = first + __builtin_ctz(alike) / 2;
	}

	bool hit = way != NO_WAY;

	if (!hit) {
		__m256d low = _mm256_castsi256_pd(_mm256_set1_epi64x(PADDING_KEY));

		for (size_t first = 0; first < store->padded_ways; first += WIDE_GROUP) {
			const __m256i *marks = (const __m256i *)(set.groups + 2 * first);
			const __m256i *keys = (const __m256i *)(store->keys + first);
#define RANK(mark, key) \
	_mm256_castsi256_pd(_mm256_add_epi64(_mm256_sllv_epi64(marks[mark], bits), keys[key]))
			low = _mm256_min_pd(low,
					    _mm256_min_pd(_mm256_min_pd(RANK(2, 0), RANK(3, 1)),
							  _mm256_min_pd(RANK(6, 2), RANK(7, 3))));
		}
		way = way_of_lower(store, _mm_min_pd(_mm256_castpd256_pd128(low),
						     _mm256_extractf128_pd(low, 1)));
		put(store, set, way, tag);
	}
	*mark_at(set, way) = now;
	store->hints[store_hint_index(tag)] = tag_at(set, way);
	return hit;
}

/* The common widths get code without loops. */
static inline __attribute__((always_inline)) bool access_any(struct store *store, uint64_t tag,
							     uint64_t now, bool hint)
{
	if (G_UNLIKELY(store->policy != POLICY_LRU))
		return access_by_policy(store, tag, now);
	if (store->padded_ways == STORE_GROUP)
		return access_by_age(store, STORE_GROUP, tag, now, hint);
	if (store->padded_ways == 2 * STORE_GROUP)
		return access_by_age(store, 2 * STORE_GROUP, tag, now, hint);
	if (store->padded_ways % WIDE_GROUP == 0 && __builtin_cpu_supports("avx2"))
		return access_wide(store, tag, now);
	return access_by_age(store, store->padded_ways, tag, now, hint);
}

bool store_access(struct store *store, uint64_t tag, uint64_t now)
{
	return access_any(store, tag, now, false);
}

bool store_access_and_hint(struct store *store, uint64_t tag, uint64_t now)
{
	return access_any(store, tag, now, true);
}

bool store_holds(const struct store *store, uint64_t tag)
{
	return find(set_of(store, tag), store->padded_ways, tag) != NO_WAY;
}

bool store_invalidate(struct store *store, uint64_t tag)
{
	struct set set = set_of(store, tag);
	uint32_t way = find(set, store->padded_ways, tag);

	if (way != NO_WAY)
		make_empty(set, way);
	return way != NO_WAY;
}
