/* A cache of the bytes that have been found fine to touch, so that most accesses need no look-up.
 */
#pragma once

#include "client/common/bits.h"

#define FINE_PAGE UINT64_C(4096)
#define FINE_PAGES 32768
#define FINE_SPACE_SHIFT 40

enum fine_flag {
	FINE_WHOLLY = 1 << 0,  /* its bits are not looked at */
	FINE_HAS_GAP = 1 << 1, /* some of it is fine only as long as no block is near */
	FINE_FLAGS = 3,
};

struct fine_bytes {
	uint64_t tags[FINE_PAGES]; /* fine_tag(), and flags */
	uint8_t bits[FINE_PAGES][FINE_PAGE / 8 + sizeof(uint64_t)];
};

static inline uint64_t fine_tag(uint32_t space, uint64_t address)
{
	return (address / FINE_PAGE + ((space + UINT64_C(1)) << FINE_SPACE_SHIFT)) *
	       (FINE_FLAGS + 1);
}

static inline bool fine_bytes_have(const struct fine_bytes *fine, uint32_t space, uint64_t address,
				   uint64_t size)
{
	size_t slot = address / FINE_PAGE % FINE_PAGES, within = address % FINE_PAGE;
	uint64_t flags = fine->tags[slot] ^ fine_tag(space, address);

	if (flags > FINE_FLAGS)
		return false;
	if (flags & FINE_WHOLLY)
		return within + size <= FINE_PAGE;
	return size <= BITS_AT_ONCE &&
	       bits_get(fine->bits[slot], within, size) == (UINT64_C(1) << size) - 1;
}

/* Adds what [start, end) has of the page of this address. */
void fine_bytes_add(struct fine_bytes *fine, uint32_t space, uint64_t address, uint64_t start,
		    uint64_t end, bool is_gap);
/* A block there has been allocated or freed. */
void fine_bytes_forget(struct fine_bytes *fine, uint32_t space, uint64_t start, uint64_t size);
