/*
 * Which bytes of an address space have never been written, and the origin of each such word. It
 * takes memory only for pages that have bytes of both kinds.
 */
#pragma once

#include "client/common/bits.h"
#include "client/common/containers.h"

#define SHADOW_PAGE UINT64_C(4096)
#define REGION_PAGES 512
#define REGION_BYTES (REGION_PAGES * SHADOW_PAGE)
#define RECENT_REGIONS 256
#define SHADOW_MOST_BYTES 64

struct shadow_page {
	uint8_t bits[SHADOW_PAGE / 8 + sizeof(uint64_t)];
	uint32_t *origins; /* for each word; NULL while all have the region's for this page */
};

/* The stretch of a thread from one time stamp to the next. Both numbers count from 1. */
struct writer {
	uint32_t thread, stretch;
};

struct shadow_region {
	uint64_t number;
	struct shadow_page *pages[REGION_PAGES]; /* the uniform ones are shared */
	uint32_t origins[REGION_PAGES];
	struct writer writers[REGION_PAGES][2]; /* the last two threads, latest first */
};

/* It starts as zeros, and its memory is released by shadow_clear(). */
struct shadow {
	struct shadow_region *recent[RECENT_REGIONS];
	GHashTable *regions;
};

/* All is written then. */
void shadow_clear(struct shadow *shadow);
struct shadow_region *shadow_find_region(struct shadow *shadow, uint64_t address);

static inline struct shadow_region *shadow_region(struct shadow *shadow, uint64_t address)
{
	struct shadow_region *region = shadow->recent[address / REGION_BYTES % RECENT_REGIONS];

	return G_LIKELY(region && region->number == address / REGION_BYTES)
		       ? region
		       : shadow_find_region(shadow, address);
}

static inline size_t page_in_region(uint64_t address)
{
	return address / SHADOW_PAGE % REGION_PAGES;
}

/* Quick, and false also where it cannot tell at once. */
static inline bool shadow_is_written(const struct shadow_region *region, uint64_t address,
				     uint64_t size)
{
	return size <= BITS_AT_ONCE && address % SHADOW_PAGE + size <= SHADOW_PAGE &&
	       !bits_get(region->pages[page_in_region(address)]->bits, address % SHADOW_PAGE, size);
}

/* A bit for each unwritten byte, of at most SHADOW_MOST_BYTES. If there is one, sets its origin. */
uint64_t shadow_load(struct shadow *shadow, uint64_t address, size_t size, uint32_t *origin);
void shadow_store(struct shadow *shadow, uint64_t address, size_t size, uint64_t bytes,
		  uint32_t origin);
/* An origin of 0 makes them written. */
void shadow_fill(struct shadow *shadow, uint64_t address, uint64_t size, uint32_t origin);

struct unwritten_span {
	uint64_t offset, size;
	uint32_t origin;
};

/* Appends up to `most` of a range's unwritten parts, in order. */
void shadow_list(struct shadow *shadow, uint64_t address, uint64_t size, GArray *spans,
		 size_t most);
