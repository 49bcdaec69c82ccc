/* Blocks that never overlap: all that are live, and a bounded number that were freed. */
#pragma once

#include "client/common/arena.h"
#include "client/model/heap/snapshot.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define EARLIER_LIVES 4
#define MAX_FREED_BLOCKS (1U << 17)
#define MAX_PAST_LIVES (1U << 17)

/* An allocation or a free. */
struct heap_call {
	uint64_t stack, time;
	uint32_t thread, tid;
};

struct life {
	uint64_t size;
	struct heap_call allocated, freed; /* freed.tid is 0 while it is live */
	uint64_t whole_start, whole_size;  /* if this is what is left of a freed block; else 0 */
	uint8_t family, flags;
	bool is_unmapped; /* its memory has gone, though it was never freed */
};

/* A life that has made way for another at its address. It is gone once the serials differ. */
struct earlier {
	const struct past_life *life; /* or NULL */
	uint64_t serial;
};

struct heap_block {
	uint64_t start;
	struct life life;
	struct heap_site *site; /* that counts it as live, or NULL */
	struct earlier earlier;
	TAILQ_ENTRY(heap_block) in_freed;
};

/* It points into itself, so it cannot be moved. */
struct blocks {
	GTree *buckets;		      /* by page */
	struct bucket **recent;	      /* a cache of those, or NULL */
	struct heap_block **by_start; /* a cache that has most blocks, with start_mask + 1 slots */
	size_t start_mask;
	TAILQ_HEAD(, heap_block) freed; /* oldest first */
	struct arena records;
	struct past_life *history; /* a ring of MAX_PAST_LIVES, or NULL */
	uint64_t past_lives;
	size_t count, freed_count, max_freed;
	/*
	 * struct life: all blocks as they were at the latest fork, less those dropped since. A
	 * child takes each into its buckets when it first comes near it.
	 */
	struct snapshot *at_fork;
	GHashTable *changed; /* the starts of those that differ from it; NULL before any fork */
	bool is_inherited;
	/* Called for a live block that is replaced or dropped without a free. May be NULL. */
	void (*lost)(void *context, struct heap_block *block);
	void *context;
};

void blocks_init(struct blocks *blocks);
void blocks_clear(struct blocks *blocks);
/* Drops them all, and gives back their memory. */
void blocks_empty(struct blocks *blocks);
/*
 * For a fork, into an empty set. The copies have no site and no earlier lives. It takes time only
 * for the blocks that have changed since the last call.
 */
void blocks_copy(struct blocks *to, struct blocks *from);

static inline bool blocks_are_empty(const struct blocks *blocks)
{
	return !blocks->count && !blocks->at_fork;
}

static inline bool block_is_live(const struct heap_block *block)
{
	return !block->life.freed.tid;
}

static inline uint64_t block_end(const struct heap_block *block)
{
	return block->start + block->life.size;
}

/* Where it began when it was allocated. */
static inline uint64_t block_first_start(const struct heap_block *block)
{
	return block->life.whole_start ?: block->start;
}

static inline uint64_t life_first_size(const struct life *life)
{
	return life->whole_size ?: life->size;
}

struct near_blocks {
	struct heap_block *below; /* the last that starts at or below an address */
	struct heap_block *above;
};

struct near_blocks blocks_near(const struct blocks *blocks, uint64_t address);
struct heap_block *blocks_starting_at(const struct blocks *blocks, uint64_t start);
/* These will soon be looked up. Their cache misses can then overlap. */
void blocks_prefetch(const struct blocks *blocks, const uint64_t *starts, size_t count);
struct heap_block *blocks_holding(const struct blocks *blocks, uint64_t address);
/* The one after this block by address, or the first for NULL. Skips inherited ones never used. */
struct heap_block *blocks_next(const struct blocks *blocks, const struct heap_block *block);
/* The earlier life with this number, from 0 for the newest; or NULL. */
const struct life *block_earlier(const struct heap_block *block, unsigned number);

/* Replaces all that it overlaps. The caller fills in the life's family, flags and allocation. */
struct heap_block *blocks_allocate(struct blocks *blocks, uint64_t start, uint64_t size);
/* Drops all that the block comes to overlap. */
void blocks_grow(struct blocks *blocks, struct heap_block *block, uint64_t size);
/* The caller has filled in the life's free. */
void blocks_free(struct blocks *blocks, struct heap_block *block);
void blocks_restore(struct blocks *blocks, struct heap_block *block);
void blocks_mark_unmapped(struct blocks *blocks, struct heap_block *block);
/* Drops the blocks that overlap a range. */
void blocks_forget(struct blocks *blocks, uint64_t start, uint64_t end);
/* Makes two of a live block that has this address inside it. */
void blocks_split(struct blocks *blocks, uint64_t address);
