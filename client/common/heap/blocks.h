/* Blocks that never overlap: all that are live, and a bounded number that were freed. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define EARLIER_LIVES 4
#define MAX_FREED_BLOCKS (1U << 17)

/* An allocation or a free. */
struct deed {
	uint64_t stack, time;
	uint32_t tid;
};

struct life {
	uint64_t size;
	struct deed allocated, freed; /* freed.tid is 0 while it is live */
	uint8_t family, flags;
};

struct heap_block {
	uint64_t start;
	struct life life;
	struct site *site;    /* that counts it as live, or NULL */
	struct life *earlier; /* at this address: a ring of EARLIER_LIVES, or NULL */
	uint64_t earlier_count;
	GTreeNode *node;
	GList in_freed;
};

struct blocks {
	GTree *by_address;
	GHashTable *by_start;
	GQueue freed; /* oldest first */
	/* Called for a live block that is replaced or dropped without a free. May be NULL. */
	void (*lost)(void *context, struct heap_block *block);
	void *context;
};

void blocks_init(struct blocks *blocks);
void blocks_clear(struct blocks *blocks);
/* The copies have no site. */
void blocks_copy(struct blocks *to, const struct blocks *from);

static inline bool block_is_live(const struct heap_block *block)
{
	return !block->life.freed.tid;
}

static inline uint64_t block_end(const struct heap_block *block)
{
	return block->start + block->life.size;
}

static inline struct heap_block *blocks_starting_at(const struct blocks *blocks, uint64_t start)
{
	return g_hash_table_lookup(blocks->by_start, GSIZE_TO_POINTER(start));
}

struct near_blocks {
	struct heap_block *below; /* the last that starts at or below an address */
	struct heap_block *above;
};

struct near_blocks blocks_near(const struct blocks *blocks, uint64_t address);
struct heap_block *blocks_holding(const struct blocks *blocks, uint64_t address);
/* The earlier life with this number, from 0 for the newest; or NULL. */
const struct life *block_earlier(const struct heap_block *block, unsigned number);

/* Replaces all that it overlaps. */
struct heap_block *blocks_allocate(struct blocks *blocks, uint64_t start, struct life life);
void blocks_free(struct blocks *blocks, struct heap_block *block, struct deed deed);
void blocks_restore(struct blocks *blocks, struct heap_block *block);
/* Forgets the blocks that overlap a range: the freed ones, and with live_too all. */
void blocks_forget(struct blocks *blocks, uint64_t start, uint64_t end, bool live_too);
/* Makes two of a live block that has this address inside it. */
void blocks_split(struct blocks *blocks, uint64_t address);
