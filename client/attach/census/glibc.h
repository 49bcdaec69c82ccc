/*
 * The blocks of glibc's malloc, from the headers of its chunks. It needs no symbol. The heap may be
 * changing or corrupt, so nothing counts that its neighbours do not bear out.
 */
#pragma once

#include "client/attach/census/regions.h"
#include "client/attach/census/remote.h"

/* How much more than was asked for a block in an arena can have. */
#define GLIBC_SLACK 39

typedef struct chunks {
	GArray *arenas; /* struct span, as far as each can grow */
	GArray *blocks; /* struct span: what may be used of each chunk that is in use */
	bool is_whole;	/* it has every block that the arenas had */
} Chunks;

/* The deadline is on the monotonic clock. `earlier` saves a search, and may be NULL. */
struct chunks *chunks_find(struct remote *remote, const GArray *regions,
			   const struct chunks *earlier, int64_t deadline);
void chunks_free(struct chunks *chunks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Chunks, chunks_free)

/* The address lies in this region. */
bool chunks_has_arena_at(const struct chunks *chunks, const struct heap_region *region,
			 uint64_t address);
/* Whether the headers say now that a block in use starts here, and where it ends. */
bool chunks_check(const struct chunks *chunks, struct remote *remote,
		  const struct heap_region *region, uint64_t start, uint64_t *end);
/* Asks for the first header that the check reads, and once that is there, for the second. */
void chunks_want(struct remote *remote, uint64_t start, bool is_second);
