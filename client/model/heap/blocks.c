#include "client/model/heap/blocks.h"
#include "client/common/ranges.h"

#define BUCKET_BYTES 4096
#define RECENT_BUCKETS 4096
#define SLOTS_PER_BLOCK 4
#define USUAL_ALIGNMENT 16

/*
 * The blocks that start in one page, of which there is at least one. Allocators keep to a few pages
 * at a time, so most calls never reach the tree.
 */
struct bucket {
	uint64_t page;
	unsigned count, capacity;
	struct heap_block **blocks; /* by address */
	uint16_t *offsets;	    /* of the same, to search without touching them */
	GTreeNode *node;
};

struct past_life {
	uint64_t serial;
	struct life life;
	struct earlier earlier;
};

/* The block at this index is the first that starts after some address. */
struct position {
	struct bucket *bucket;
	unsigned index;
};

static void bucket_destroy(void *pointer)
{
	struct bucket *bucket = pointer;

	g_free(bucket->blocks);
	g_free(bucket->offsets);
	g_free(bucket);
}

void blocks_init(struct blocks *blocks)
{
	*blocks = (struct blocks){
		.buckets = g_tree_new_full(compare_keys, NULL, NULL, bucket_destroy),
		.records.size = sizeof(struct heap_block),

		.max_freed = MAX_FREED_BLOCKS,
	};
	TAILQ_INIT(&blocks->freed);
}

static void release_memory(struct blocks *blocks)
{
	g_tree_remove_all(blocks->buckets);
	g_clear_pointer(&blocks->recent, g_free);
	g_clear_pointer(&blocks->by_start, g_free);
	arena_clear(&blocks->records);
	g_clear_pointer(&blocks->history, g_free);
	g_clear_pointer(&blocks->at_fork, snapshot_free);
	g_clear_pointer(&blocks->changed, g_hash_table_unref);
}

void blocks_clear(struct blocks *blocks)
{
	release_memory(blocks);
	g_tree_unref(blocks->buckets);
}

static void note_change(struct blocks *blocks, const struct heap_block *block)
{
	if (G_UNLIKELY(blocks->changed))
		g_hash_table_add(blocks->changed, KEY(block->start));
}

static inline struct position find_position(const struct blocks *blocks, uint64_t address)
{
	uint64_t page = address / BUCKET_BYTES;

	if (!blocks->count)
		return (struct position){0};

	struct bucket *bucket = blocks->recent[page % RECENT_BUCKETS];

	if (!bucket || bucket->page != page) {
		bucket = g_tree_lookup(blocks->buckets, KEY(page));
		if (!bucket)
			return (struct position){0};
		blocks->recent[page % RECENT_BUCKETS] = bucket;
	}

	const uint16_t *at = bucket->offsets, offset = address % BUCKET_BYTES;

	/* It has no branch that the data decides. */
	for (unsigned left = bucket->count; left > 1; left -= left / 2)
		at += at[left / 2] <= offset ? left / 2 : 0;
	return (struct position){bucket, at - bucket->offsets + (*at <= offset)};
}

static struct position position_of(const struct blocks *blocks, const struct heap_block *block)
{
	struct position position = find_position(blocks, block->start);

	g_assert(position.bucket);
	return position;
}

static struct heap_block *block_before(struct position position)
{
	if (position.index)
		return position.bucket->blocks[position.index - 1];

	const struct bucket *bucket = value_of(g_tree_node_previous(position.bucket->node));

	return bucket ? bucket->blocks[bucket->count - 1] : NULL;
}

static struct heap_block *block_after(struct position position)
{
	if (position.index < position.bucket->count)
		return position.bucket->blocks[position.index];

	const struct bucket *bucket = value_of(g_tree_node_next(position.bucket->node));

	return bucket ? bucket->blocks[0] : NULL;
}

static struct near_blocks own_near(const struct blocks *blocks, uint64_t address)
{
	if (!blocks->count)
		return (struct near_blocks){0};

	struct position position = find_position(blocks, address);

	if (!position.bucket)
		position.bucket =
			value_of(g_tree_upper_bound(blocks->buckets, KEY(address / BUCKET_BYTES)));
	if (!position.bucket) {
		position.bucket = g_tree_node_value(g_tree_node_last(blocks->buckets));
		position.index = position.bucket->count;
	}
	return (struct near_blocks){block_before(position), block_after(position)};
}

/* Neighbours get neighbouring slots, so that the cache has the program's own locality. */
static struct heap_block **slot_for(const struct blocks *blocks, uint64_t start)
{
	return &blocks->by_start[start / USUAL_ALIGNMENT & blocks->start_mask];
}

static struct heap_block *own_at(const struct blocks *blocks, uint64_t start)
{
	if (!blocks->count)
		return NULL;

	struct heap_block **slot = slot_for(blocks, start), *block = *slot;

	if (block && block->start == start)
		return block;

	struct position position = find_position(blocks, start);

	if (!position.index || position.bucket->offsets[position.index - 1] != start % BUCKET_BYTES)
		return NULL;
	return *slot = position.bucket->blocks[position.index - 1];
}

void blocks_prefetch(const struct blocks *blocks, const uint64_t *starts, size_t count)
{
	for (size_t i = 0; blocks->count && i < count; i++)
		__builtin_prefetch(slot_for(blocks, starts[i]));
	for (size_t i = 0; blocks->count && i < count; i++) {
		const struct heap_block *block = *slot_for(blocks, starts[i]);

		if (!block)
			continue;
		__builtin_prefetch(block);
		__builtin_prefetch(&block->life.family);
		__builtin_prefetch(&block->in_freed.tqe_prev);
	}
}

struct heap_block *blocks_next(const struct blocks *blocks, const struct heap_block *block)
{
	struct near_blocks near = own_near(blocks, block ? block->start : 0);

	return !block && near.below ? near.below : near.above;
}

const struct life *block_earlier(const struct heap_block *block, unsigned number)
{
	for (struct earlier at = block->earlier;
	     number < EARLIER_LIVES && at.life && at.life->serial == at.serial;
	     at = at.life->earlier)
		if (!number--)
			return &at.life->life;
	return NULL;
}

static struct bucket *add_bucket(struct blocks *blocks, uint64_t page)
{
	struct bucket *bucket = g_new0(struct bucket, 1);

	if (!blocks->recent)
		blocks->recent = g_new0(struct bucket *, RECENT_BUCKETS);
	bucket->page = page;
	bucket->node = g_tree_insert_node(blocks->buckets, KEY(page), bucket);
	return bucket;
}

static void grow_cache(struct blocks *blocks)
{
	size_t slots = (size_t)1 << g_bit_storage(SLOTS_PER_BLOCK * blocks->count);

	g_free(blocks->by_start);
	blocks->by_start = memset(memory_aligned(slots, sizeof(void *), "heap blocks"), 0,
				  slots * sizeof(void *));
	blocks->start_mask = slots - 1;
	for (GTreeNode *node = g_tree_node_first(blocks->buckets); node;
	     node = g_tree_node_next(node)) {
		const struct bucket *bucket = value_of(node);

		for (unsigned i = 0; i < bucket->count; i++)
			*slot_for(blocks, bucket->page * BUCKET_BYTES + bucket->offsets[i]) =
				bucket->blocks[i];
	}
}

static struct heap_block *add(struct blocks *blocks, uint64_t start)
{
	struct position position = find_position(blocks, start);
	struct bucket *bucket = position.bucket ?: add_bucket(blocks, start / BUCKET_BYTES);
	unsigned index = position.index, moved = bucket->count - index;
	struct heap_block *block = arena_take(&blocks->records);

	if (bucket->count++ == bucket->capacity) {
		bucket->capacity = 2 * bucket->count;
		bucket->blocks = g_renew(struct heap_block *, bucket->blocks, bucket->capacity);
		bucket->offsets = g_renew(uint16_t, bucket->offsets, bucket->capacity);
	}
	memmove(bucket->blocks + index + 1, bucket->blocks + index, moved * sizeof(void *));
	memmove(bucket->offsets + index + 1, bucket->offsets + index, moved * sizeof(uint16_t));
	bucket->blocks[index] = block;
	bucket->offsets[index] = start % BUCKET_BYTES;
	block->start = start;
	block->life.freed.tid = 0;
	block->site = NULL;
	block->earlier.life = NULL;
	if (SLOTS_PER_BLOCK * ++blocks->count > blocks->start_mask)
		grow_cache(blocks);
	return *slot_for(blocks, start) = block;
}

static void list_as_freed(struct blocks *blocks, struct heap_block *block)
{
	TAILQ_INSERT_TAIL(&blocks->freed, block, in_freed);
	blocks->freed_count++;
}

/* It drops nothing, as the caller may hold other blocks. */
static void take_inherited(struct blocks *blocks, struct snapshot_entry entry)
{
	if (!entry.value || own_at(blocks, entry.key))
		return;

	struct heap_block *block = add(blocks, entry.key);

	block->life = *(const struct life *)entry.value;
	if (!block_is_live(block))
		list_as_freed(blocks, block);
}

/* No answer changes by this, so look-ups count as constant. */
static void take_inherited_near(const struct blocks *blocks, uint64_t address)
{
	if (G_LIKELY(!blocks->is_inherited))
		return;

	struct snapshot_neighbours near = snapshot_near(blocks->at_fork, address);

	take_inherited((struct blocks *)blocks, near.below);
	take_inherited((struct blocks *)blocks, near.above);
}

struct near_blocks blocks_near(const struct blocks *blocks, uint64_t address)
{
	take_inherited_near(blocks, address);
	return own_near(blocks, address);
}

struct heap_block *blocks_starting_at(const struct blocks *blocks, uint64_t start)
{
	take_inherited_near(blocks, start);
	return own_at(blocks, start);
}

struct heap_block *blocks_holding(const struct blocks *blocks, uint64_t address)
{
	struct heap_block *block = blocks_near(blocks, address).below;

	return block && address < block_end(block) ? block : NULL;
}

static void keep_for_fork(struct blocks *blocks, const struct heap_block *block)
{
	snapshot_put(&blocks->at_fork, block->start, &block->life, sizeof(block->life));
}

void blocks_copy(struct blocks *to, struct blocks *from)
{
	g_autoptr(GHashTable) changed = g_steal_pointer(&from->changed);
	g_autoptr(GList) starts = changed ? g_hash_table_get_keys(changed) : NULL;

	for (const struct heap_block *block = NULL; !changed && (block = blocks_next(from, block));)
		keep_for_fork(from, block);
	for (const GList *start = starts; start; start = start->next)
		keep_for_fork(from, own_at(from, GPOINTER_TO_SIZE(start->data)));
	from->changed = g_hash_table_new(NULL, NULL);
	to->at_fork = snapshot_copy(from->at_fork);
	to->is_inherited = to->at_fork;
}

static void end_life(struct blocks *blocks, struct heap_block *block)
{
	if (!block_is_live(block)) {
		TAILQ_REMOVE(&blocks->freed, block, in_freed);
		blocks->freed_count--;
	} else if (blocks->lost) {
		blocks->lost(blocks->context, block);
	}
}

void blocks_empty(struct blocks *blocks)
{
	for (struct heap_block *block = NULL; (block = blocks_next(blocks, block));)
		end_life(blocks, block);
	release_memory(blocks);
	blocks->start_mask = blocks->count = 0;
	blocks->is_inherited = false;
}

static void drop(struct blocks *blocks, struct heap_block *block)
{
	struct position position = position_of(blocks, block);
	struct bucket *bucket = position.bucket;
	unsigned index = position.index, moved = bucket->count - index;

	end_life(blocks, block);
	if (G_UNLIKELY(blocks->at_fork))
		snapshot_remove(&blocks->at_fork, block->start);
	if (G_UNLIKELY(blocks->changed))
		g_hash_table_remove(blocks->changed, KEY(block->start));
	if (*slot_for(blocks, block->start) == block)
		*slot_for(blocks, block->start) = NULL;
	arena_give_back(&blocks->records, block);
	memmove(bucket->blocks + index - 1, bucket->blocks + index, moved * sizeof(void *));
	memmove(bucket->offsets + index - 1, bucket->offsets + index, moved * sizeof(uint16_t));
	blocks->count--;
	if (--bucket->count)
		return;
	blocks->recent[bucket->page % RECENT_BUCKETS] = NULL;
	g_tree_remove(blocks->buckets, KEY(bucket->page));
}

void blocks_forget(struct blocks *blocks, uint64_t start, uint64_t end)
{
	for (struct heap_block *block; end > start &&
				       (block = blocks_near(blocks, end - 1).below) &&
				       (block->start >= start || block_end(block) > start);)
		drop(blocks, block);
}

static void reuse(struct blocks *blocks, struct heap_block *block)
{
	end_life(blocks, block);
	if (!blocks->history)
		blocks->history = g_new(struct past_life, MAX_PAST_LIVES);

	struct past_life *past = &blocks->history[blocks->past_lives % MAX_PAST_LIVES];

	past->life = block->life;
	past->earlier = block->earlier;
	past->serial = block->earlier.serial = blocks->past_lives++;
	block->earlier.life = past;
	block->life.freed.tid = 0;
}

/* Where block_after() starts, or UINT64_MAX. The block itself is seldom in the CPU's cache. */
static uint64_t start_after(struct position position)
{
	if (position.index == position.bucket->count)
		position = (struct position){value_of(g_tree_node_next(position.bucket->node)), 0};
	return position.bucket ? position.bucket->page * BUCKET_BYTES +
					 position.bucket->offsets[position.index]
			       : UINT64_MAX;
}

void blocks_grow(struct blocks *blocks, struct heap_block *block, uint64_t size)
{
	block->life.size = MIN(size, UINT64_MAX - block->start);
	note_change(blocks, block);
	for (;;) {
		take_inherited_near(blocks, block->start);

		struct position position = position_of(blocks, block);

		if (start_after(position) >= block_end(block))
			return;
		drop(blocks, block_after(position));
	}
}

struct heap_block *blocks_allocate(struct blocks *blocks, uint64_t start, uint64_t size)
{
	struct heap_block *block = blocks_starting_at(blocks, start), *other;

	if (block) {
		reuse(blocks, block);
	} else {
		if ((other = blocks_holding(blocks, start)))
			drop(blocks, other);
		block = add(blocks, start);
		block->life.size = 0;
	}
	if (size > block->life.size)
		blocks_grow(blocks, block, size);
	else
		block->life.size = size;
	note_change(blocks, block);
	return block;
}

void blocks_free(struct blocks *blocks, struct heap_block *block)
{
	note_change(blocks, block);
	list_as_freed(blocks, block);
	if (blocks->freed_count > blocks->max_freed)
		drop(blocks, TAILQ_FIRST(&blocks->freed));
}

void blocks_restore(struct blocks *blocks, struct heap_block *block)
{
	end_life(blocks, block);
	block->life.freed.tid = 0;
	note_change(blocks, block);
}

void blocks_mark_unmapped(struct blocks *blocks, struct heap_block *block)
{
	block->life.is_unmapped = true;
	note_change(blocks, block);
}

void blocks_split(struct blocks *blocks, uint64_t address)
{
	struct heap_block *block = blocks_holding(blocks, address);

	if (!block || block->start == address || !block_is_live(block))
		return;

	struct life rest = block->life;

	rest.size = block_end(block) - address;
	block->life.size -= rest.size;
	note_change(blocks, block);
	block = add(blocks, address);
	block->life = rest;
	note_change(blocks, block);
}
