/* The physical pages of a trace with --physical, as they are at the record in hand. */
#pragma once

#include "client/common/sparse.h"
#include "proto/tracerd.h"

#define PHYSICAL_PAGE 4096

/* Start with zeros. */
struct frames {
	struct sparse *pages; /* uint64_t: the physical address */
};

/* Takes any record. */
static inline void frames_follow(struct frames *frames, const struct tracerd_batch *batch,
				 const struct tracerd_record *record)
{
	if (record->kind != TRACERD_PHYSICAL)
		return;
	if (!frames->pages)
		sparse_init(frames->pages = SCOPE_NEW(struct sparse, 1), sizeof(uint64_t),
			    "the table of pages");
	*SPARSE_AT(frames->pages, uint64_t, batch->space,
		   record->event->fields[0] / PHYSICAL_PAGE) = record->event->fields[2];
}

/* 0 if it is not known. */
static inline uint64_t frames_translate(struct frames *frames, uint32_t space, uint64_t address)
{
	uint64_t start =
		frames->pages ? *SPARSE_AT(frames->pages, uint64_t, space, address / PHYSICAL_PAGE)
			      : 0;

	return start ? start + address % PHYSICAL_PAGE : 0;
}
