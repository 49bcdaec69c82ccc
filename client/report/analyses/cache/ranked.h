/*
 * An LRU cache of at most 16 ways, which keeps each set's order in one word. A store is quicker
 * where nearly all accesses hit, and this one where many miss.
 */
#pragma once

#include "client/report/analyses/cache/tag.h"

#include <emmintrin.h>
#include <stdbool.h>

#define RANKED_MAX_WAYS 16
#define EACH_NIBBLE UINT64_C(0x1111111111111111)

struct ranked_set {
	/* A short hash of each way's tag; 0 for an empty way. */
	_Alignas(64) uint16_t fingerprints[RANKED_MAX_WAYS];
	uint64_t order; /* a way in each nibble, from the most recent up */
};

struct ranked {
	struct ranked_set *sets;
	uint64_t *tags;
	uint64_t set_count;
	uint32_t ways;
	unsigned last_shift; /* of the least recent nibble */
};

struct ranked *ranked_new(uint64_t sets, uint32_t ways);
/* Returns whether the tag was there. */
bool ranked_invalidate(const struct ranked *cache, uint64_t tag);

/* RANKED_MAX_WAYS if the tag is not there. */
static inline size_t ranked_find(const struct ranked_set *set, const uint64_t *tags, uint64_t tag)
{
	const __m128i fingerprint = _mm_set1_epi16((short)tag_fingerprint(tag));
	const __m128i *halves = (const __m128i *)set->fingerprints;

	for (unsigned alike =
		     _mm_movemask_epi8(_mm_packs_epi16(_mm_cmpeq_epi16(halves[0], fingerprint),
						       _mm_cmpeq_epi16(halves[1], fingerprint)));
	     alike; alike &= alike - 1)
		if (G_LIKELY(tags[__builtin_ctz(alike)] == tag))
			return __builtin_ctz(alike);
	return RANKED_MAX_WAYS;
}

/* The bits of the way's nibble and of all that are more recent. */
static inline uint64_t ranked_up_to(uint64_t order, size_t way)
{
	uint64_t others = order ^ way * EACH_NIBBLE;
	uint64_t zeros = (others - EACH_NIBBLE) & ~others & 8 * EACH_NIBBLE;

	return zeros ^ (zeros - 1);
}

/* Returns whether the tag was there. It is afterwards. */
static inline bool ranked_access(const struct ranked *cache, uint64_t tag)
{
	uint64_t number = tag_set(tag, cache->set_count);
	struct ranked_set *set = &cache->sets[number];
	uint64_t *tags = &cache->tags[number * cache->ways], order = set->order;
	size_t way = ranked_find(set, tags, tag);

	if (way < RANKED_MAX_WAYS) {
		set->order = (order ^ ((order ^ order << 4) & ranked_up_to(order, way))) | way;
		return true;
	}
	way = order >> cache->last_shift & 0xf;
	set->order = order << 4 | way;
	set->fingerprints[way] = tag_fingerprint(tag);
	tags[way] = tag;
	return false;
}

/* Starts to load what an access will need. gcc would drop a call to it, as having no effect. */
static inline __attribute__((always_inline)) void ranked_expect(const struct ranked *cache,
								uint64_t tag)
{
	uint64_t number = tag_set(tag, cache->set_count);

	__builtin_prefetch(&cache->sets[number]);
	__builtin_prefetch(&cache->tags[number * cache->ways]);
	__builtin_prefetch(&cache->tags[(number + 1) * cache->ways - 1]);
}
