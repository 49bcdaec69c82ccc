/* A tag is the number of a line or page, and names its address space too. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* Bits from here up name the address space, and do not choose the set. */
#define TAG_SPACE_SHIFT 48

static inline uint64_t tag_set(uint64_t tag, uint64_t sets)
{
	if (G_UNLIKELY(sets & (sets - 1)))
		return (tag & ((UINT64_C(1) << TAG_SPACE_SHIFT) - 1)) % sets;
	return tag & (sets - 1);
}

/* Never 0, which is an empty way's. */
static inline uint16_t tag_fingerprint(uint64_t tag)
{
	return tag * UINT64_C(0x9e3779b97f4a7c15) >> 48 | 1;
}
