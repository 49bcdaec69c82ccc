/* What the worker, the client and the readers of a trace share of a census of the heap. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define CENSUS_MAX_BYTES (4 << 20)
#define CENSUS_MAX_THREADS 128
#define CENSUS_FILTER_BITS 18
#define CENSUS_FILTER_BYTES ((1 << CENSUS_FILTER_BITS) / 8)

/* In an entry of /proc/PID/pagemap. */
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)
#define PAGE_IS_SWAPPED (UINT64_C(1) << 62)

/* Of whole pages. */
struct memory_range {
	uint64_t start, size;
};

/* The filter has this bit set for each block, so that few other frees go into the trace. */
static inline size_t census_filter_bit(uint64_t start)
{
	return start * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CENSUS_FILTER_BITS);
}

/* TRACERD_NOTE_BLOCKS is an array of these, by address. */
struct census_block {
	uint64_t start, size;
	uint32_t name;	    /* its position in TRACERD_NOTE_BLOCK_NAMES */
	uint32_t continues; /* 1 if it is a further piece of the allocator's block before it */
};
