#include "client/model/heap/blocks.h"
#include "client/common/containers.h"

#include <string.h>

#define SHELF_BYTES 4096
#define RECENT_SHELVES 4096
#define SLOTS_PER_BLOCK 4
#define USUAL_ALIGNMENT 16

/*
 * The blocks that start in one page, of which there is at least one. Allocators keep to a few pages
 * at a time, so most calls never reach the tree.
 */
struct shelf {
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
struct place {
	struct shelf *shelf;
	unsigned index;
};

static void shelf_destroy(void *pointer)
{
	struct shelf *shelf = pointer;

	g_free(shelf->blocks);
	g_free(shelf->offsets);
	g_free(shelf);
}

void blocks_init(struct blocks *blocks)
{
	*blocks = (struct blocks){
		.shelves = g_tree_new_full(compare_keys, NULL, NULL, shelf_destroy),
		.records.size = sizeof(struct heap_block),

		.max_freed = MAX_FREED_BLOCKS,
	};
	TAILQ_INIT(&blocks->freed);
}

void blocks_clear(struct blocks *blocks)
{
	g_tree_unref(blocks->shelves);
	g_free(blocks->recent);
	g_free(blocks->by_start);
	arena_clear(&blocks->records);
	g_clear_pointer(&blocks->history, g_free);
	snapshot_free(blocks->at_fork);
	g_clear_pointer(&blocks->changed, g_hash_table_unref);
}

static void note_change(struct blocks *blocks, const struct heap_block *block)
{
	if (G_UNLIKELY(blocks->changed))
		g_hash_table_add(blocks->changed, GSIZE_TO_POINTER(block->start));
}

static struct shelf *shelf_of(GTreeNode *node)
{
	return node ? g_tree_node_value(node) : NULL;
}

static inline struct place find_place(const struct blocks *blocks, uint64_t address)
{
	uint64_t page = address / SHELF_BYTES;

	if (!blocks->count)
		return (struct place){0};

	struct shelf *shelf = blocks->recent[page % RECENT_SHELVES];

	if (!shelf || shelf->page != page) {
		shelf = g_tree_lookup(blocks->shelves, GSIZE_TO_POINTER(page));
		if (!shelf)
			return (struct place){0};
		blocks->recent[page % RECENT_SHELVES] = shelf;
	}

	const uint16_t *at = shelf->offsets, offset = address % SHELF_BYTES;

	/* It has no branch that the data decides. */
	for (unsigned left = shelf->count; left > 1; left -= left / 2)
		at += at[left / 2] <= offset ? left / 2 : 0;
	return (struct place){shelf, at - shelf->offsets + (*at <= offset)};
}

static struct place place_of(const struct blocks *blocks, const struct heap_block *block)
{
	struct place place = find_place(blocks, block->start);

	g_assert(place.shelf);
	return place;
}

static struct heap_block *block_before(struct place place)
{
	if (place.index)
		return place.shelf->blocks[place.index - 1];

	const struct shelf *shelf = shelf_of(g_tree_node_previous(place.shelf->node));

	return shelf ? shelf->blocks[shelf->count - 1] : NULL;
}

static struct heap_block *block_after(struct place place)
{
	if (place.index < place.shelf->count)
		return place.shelf->blocks[place.index];

	const struct shelf *shelf = shelf_of(g_tree_node_next(place.shelf->node));

	return shelf ? shelf->blocks[0] : NULL;
}

static struct near_blocks shelved_near(const struct blocks *blocks, uint64_t address)
{
	if (!blocks->count)
		return (struct near_blocks){0};

	struct place place = find_place(blocks, address);

	if (!place.shelf)
		place.shelf = shelf_of(g_tree_upper_bound(blocks->shelves,
							  GSIZE_TO_POINTER(address / SHELF_BYTES)));
	if (!place.shelf) {
		place.shelf = g_tree_node_value(g_tree_node_last(blocks->shelves));
		place.index = place.shelf->count;
	}
	return (struct near_blocks){block_before(place), block_after(place)};
}

/* Neighbours get neighbouring slots, so that the cache has the program's own locality. */
static struct heap_block **slot_for(const struct blocks *blocks, uint64_t start)
{
	return &blocks->by_start[start / USUAL_ALIGNMENT & blocks->start_mask];
}

static struct heap_block *shelved_at(const struct blocks *blocks, uint64_t start)
{
	if (!blocks->count)
		return NULL;

	struct heap_block **slot = slot_for(blocks, start), *block = *slot;

	if (block && block->start == start)
		return block;

	struct place place = find_place(blocks, start);

	if (!place.index || place.shelf->offsets[place.index - 1] != start % SHELF_BYTES)
		return NULL;
	return *slot = place.shelf->blocks[place.index - 1];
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
	struct near_blocks near = shelved_near(blocks, block ? block->start : 0);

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

static struct shelf *add_shelf(struct blocks *blocks, uint64_t page)
{
	struct shelf *shelf = g_new0(struct shelf, 1);

	if (!blocks->recent)
		blocks->recent = g_new0(struct shelf *, RECENT_SHELVES);
	shelf->page = page;
	shelf->node = g_tree_insert_node(blocks->shelves, GSIZE_TO_POINTER(page), shelf);
	return shelf;
}

static void grow_cache(struct blocks *blocks)
{
	size_t slots = (size_t)1 << g_bit_storage(SLOTS_PER_BLOCK * blocks->count);

	g_free(blocks->by_start);
	blocks->by_start = memset(memory_aligned(slots, sizeof(void *), "heap blocks"), 0,
				  slots * sizeof(void *));
	blocks->start_mask = slots - 1;
	for (GTreeNode *node = g_tree_node_first(blocks->shelves); node;
	     node = g_tree_node_next(node)) {
		const struct shelf *shelf = shelf_of(node);

		for (unsigned i = 0; i < shelf->count; i++)
			*slot_for(blocks, shelf->page * SHELF_BYTES + shelf->offsets[i]) =
				shelf->blocks[i];
	}
}

static struct heap_block *add(struct blocks *blocks, uint64_t start)
{
	struct place place = find_place(blocks, start);
	struct shelf *shelf = place.shelf ?: add_shelf(blocks, start / SHELF_BYTES);
	unsigned index = place.index, moved = shelf->count - index;
	struct heap_block *block = arena_take(&blocks->records);

	if (shelf->count++ == shelf->capacity) {
		shelf->capacity = 2 * shelf->count;
		shelf->blocks = g_renew(struct heap_block *, shelf->blocks, shelf->capacity);
		shelf->offsets = g_renew(uint16_t, shelf->offsets, shelf->capacity);
	}
	memmove(shelf->blocks + index + 1, shelf->blocks + index, moved * sizeof(void *));
	memmove(shelf->offsets + index + 1, shelf->offsets + index, moved * sizeof(uint16_t));
	shelf->blocks[index] = block;
	shelf->offsets[index] = start % SHELF_BYTES;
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
static void shelve(struct blocks *blocks, struct snapshot_entry entry)
{
	if (!entry.value || shelved_at(blocks, entry.key))
		return;

	struct heap_block *block = add(blocks, entry.key);

	block->life = *(const struct life *)entry.value;
	if (!block_is_live(block))
		list_as_freed(blocks, block);
}

/* No answer changes by this, so look-ups count as constant. */
static void shelve_inherited_near(const struct blocks *blocks, uint64_t address)
{
	if (G_LIKELY(!blocks->is_inherited))
		return;

	struct snapshot_neighbours near = snapshot_near(blocks->at_fork, address);

	shelve((struct blocks *)blocks, near.below);
	shelve((struct blocks *)blocks, near.above);
}

struct near_blocks blocks_near(const struct blocks *blocks, uint64_t address)
{
	shelve_inherited_near(blocks, address);
	return shelved_near(blocks, address);
}

struct heap_block *blocks_starting_at(const struct blocks *blocks, uint64_t start)
{
	shelve_inherited_near(blocks, start);
	return shelved_at(blocks, start);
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
		keep_for_fork(from, shelved_at(from, GPOINTER_TO_SIZE(start->data)));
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
	g_tree_remove_all(blocks->shelves);
	g_clear_pointer(&blocks->recent, g_free);
	g_clear_pointer(&blocks->by_start, g_free);
	arena_clear(&blocks->records);
	g_clear_pointer(&blocks->history, g_free);
	blocks->start_mask = blocks->count = 0;
	g_clear_pointer(&blocks->at_fork, snapshot_free);
	g_clear_pointer(&blocks->changed, g_hash_table_unref);
	blocks->is_inherited = false;
}

static void drop(struct blocks *blocks, struct heap_block *block)
{
	struct place place = place_of(blocks, block);
	struct shelf *shelf = place.shelf;
	unsigned index = place.index, moved = shelf->count - index;

	end_life(blocks, block);
	if (G_UNLIKELY(blocks->at_fork))
		snapshot_remove(&blocks->at_fork, block->start);
	if (G_UNLIKELY(blocks->changed))
		g_hash_table_remove(blocks->changed, GSIZE_TO_POINTER(block->start));
	if (*slot_for(blocks, block->start) == block)
		*slot_for(blocks, block->start) = NULL;
	arena_give_back(&blocks->records, block);
	memmove(shelf->blocks + index - 1, shelf->blocks + index, moved * sizeof(void *));
	memmove(shelf->offsets + index - 1, shelf->offsets + index, moved * sizeof(uint16_t));
	blocks->count--;
	if (--shelf->count)
		return;
	blocks->recent[shelf->page % RECENT_SHELVES] = NULL;
	g_tree_remove(blocks->shelves, GSIZE_TO_POINTER(shelf->page));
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
static uint64_t start_after(struct place place)
{
	if (place.index == place.shelf->count)
		place = (struct place){shelf_of(g_tree_node_next(place.shelf->node)), 0};
	return place.shelf ? place.shelf->page * SHELF_BYTES + place.shelf->offsets[place.index]
			   : UINT64_MAX;
}

void blocks_grow(struct blocks *blocks, struct heap_block *block, uint64_t size)
{
	block->life.size = MIN(size, UINT64_MAX - block->start);
	note_change(blocks, block);
	for (;;) {
		shelve_inherited_near(blocks, block->start);

		struct place place = place_of(blocks, block);

		if (start_after(place) >= block_end(block))
			return;
		drop(blocks, block_after(place));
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
