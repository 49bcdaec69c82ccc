#include "client/common/heap/blocks.h"

static int compare_addresses(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static void block_destroy(void *block)
{
	g_free(((struct heap_block *)block)->earlier);
	g_free(block);
}

static struct heap_block *block_of(GTreeNode *node)
{
	return node ? g_tree_node_value(node) : NULL;
}

void blocks_init(struct blocks *blocks)
{
	*blocks = (struct blocks){
		.by_address = g_tree_new_full(compare_addresses, NULL, NULL, block_destroy),
		.by_start = g_hash_table_new(NULL, NULL),
	};
}

void blocks_clear(struct blocks *blocks)
{
	g_tree_unref(blocks->by_address);
	g_hash_table_unref(blocks->by_start);
}

static struct heap_block *add(struct blocks *blocks, uint64_t start, struct life life)
{
	struct heap_block *block = g_new(struct heap_block, 1);

	*block = (struct heap_block){.start = start, .life = life, .in_freed.data = block};
	block->node = g_tree_insert_node(blocks->by_address, GSIZE_TO_POINTER(start), block);
	g_hash_table_insert(blocks->by_start, GSIZE_TO_POINTER(start), block);
	return block;
}

void blocks_copy(struct blocks *to, const struct blocks *from)
{
	for (GTreeNode *node = g_tree_node_first(from->by_address); node;
	     node = g_tree_node_next(node)) {
		struct heap_block *copy = add(to, block_of(node)->start, block_of(node)->life);

		if (!block_is_live(copy))
			g_queue_push_tail_link(&to->freed, &copy->in_freed);
	}
}

static void end_life(struct blocks *blocks, struct heap_block *block)
{
	if (!block_is_live(block))
		g_queue_unlink(&blocks->freed, &block->in_freed);
	else if (blocks->lost)
		blocks->lost(blocks->context, block);
}

static void drop(struct blocks *blocks, struct heap_block *block)
{
	end_life(blocks, block);
	g_hash_table_remove(blocks->by_start, GSIZE_TO_POINTER(block->start));
	g_tree_remove(blocks->by_address, GSIZE_TO_POINTER(block->start));
}

struct near_blocks blocks_near(const struct blocks *blocks, uint64_t address)
{
	GTreeNode *above = g_tree_upper_bound(blocks->by_address, GSIZE_TO_POINTER(address));

	return (struct near_blocks){block_of(above ? g_tree_node_previous(above)
						   : g_tree_node_last(blocks->by_address)),
				    block_of(above)};
}

struct heap_block *blocks_holding(const struct blocks *blocks, uint64_t address)
{
	struct heap_block *block = blocks_near(blocks, address).below;

	return block && address < block_end(block) ? block : NULL;
}

const struct life *block_earlier(const struct heap_block *block, unsigned number)
{
	return number < MIN(block->earlier_count, EARLIER_LIVES)
		       ? &block->earlier[(block->earlier_count - 1 - number) % EARLIER_LIVES]
		       : NULL;
}

void blocks_forget(struct blocks *blocks, uint64_t start, uint64_t end, bool live_too)
{
	struct heap_block *block = end > start ? blocks_near(blocks, end - 1).below : NULL;

	while (block && (block->start >= start || block_end(block) > start)) {
		struct heap_block *previous = block_of(g_tree_node_previous(block->node));

		if (live_too || !block_is_live(block))
			drop(blocks, block);
		block = previous;
	}
}

/* Allocators hand out the same addresses again and again, and then the tree need not change. */
static void reuse(struct blocks *blocks, struct heap_block *block, struct life life)
{
	end_life(blocks, block);
	if (!block->earlier)
		block->earlier = g_new(struct life, EARLIER_LIVES);
	block->earlier[block->earlier_count++ % EARLIER_LIVES] = block->life;
	block->life = life;
}

struct heap_block *blocks_allocate(struct blocks *blocks, uint64_t start, struct life life)
{
	struct heap_block *block = blocks_starting_at(blocks, start), *other;

	life.size = MIN(life.size, UINT64_MAX - start);
	if (block) {
		bool grows = life.size > block->life.size;

		reuse(blocks, block, life);
		if (!grows)
			return block;
	} else {
		block = add(blocks, start, life);
		other = block_of(g_tree_node_previous(block->node));
		if (other && block_end(other) > start)
			drop(blocks, other);
	}
	while ((other = block_of(g_tree_node_next(block->node))) && other->start < block_end(block))
		drop(blocks, other);
	return block;
}

void blocks_free(struct blocks *blocks, struct heap_block *block, struct deed deed)
{
	block->life.freed = deed;
	g_queue_push_tail_link(&blocks->freed, &block->in_freed);
	if (blocks->freed.length > MAX_FREED_BLOCKS)
		drop(blocks, blocks->freed.head->data);
}

void blocks_restore(struct blocks *blocks, struct heap_block *block)
{
	g_queue_unlink(&blocks->freed, &block->in_freed);
	block->life.freed = (struct deed){0};
}

void blocks_split(struct blocks *blocks, uint64_t address)
{
	struct heap_block *block = blocks_holding(blocks, address);

	if (!block || block->start == address || !block_is_live(block))
		return;

	struct life rest = block->life;

	rest.size = block_end(block) - address;
	block->life.size -= rest.size;
	add(blocks, address, rest);
}
