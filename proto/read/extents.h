/*
 * How many bytes one access can span. Readers walk an access line by line, and one damaged value
 * makes a rep of any length, so a length needs evidence elsewhere in the trace.
 */
#pragma once

#include "proto/block.h"

/* Up to this many bytes need no evidence. */
#define EXTENT_UNQUESTIONED (UINT64_C(1) << 20)
/* The largest page. */
#define PLACEMENT_MAX_LENGTH (UINT64_C(1) << 30)
#define TIME_NOT_KNOWN UINT64_MAX

/* What all mappings so far, of all address spaces, have room for. */
struct extents {
	uint64_t mapped;
	uint64_t stack_top;
};

void extents_add(struct extents *extents, const struct tracerd_mapping *mapping);
/* The access was over by the time `done`, which may be TIME_NOT_KNOWN. */
bool extents_allow(const struct extents *extents, const struct tracerd_record *access,
		   uint64_t done);
