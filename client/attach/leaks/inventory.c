#include "client/attach/leaks/inventory.h"

static GTree *ended_in(struct stack_keeper *keeper, uint32_t space)
{
	GTree **tree = DENSE_AT(&keeper->ended, GTree *, space);

	return *tree ?: (*tree = address_tree_new(NULL));
}

void stack_keeper_follow(struct stack_keeper *keeper, const struct tracerd_batch *batch,
			 const struct tracerd_record *event)
{
	const uint64_t *fields = event->event->fields;
	GTreeNode *node;

	if (event->kind == TRACERD_THREAD_START)
		*DENSE_AT(&keeper->first_pointers, uint64_t, batch->thread) = fields[1];
	else if (event->kind == TRACERD_THREAD_END)
		g_tree_insert(ended_in(keeper, batch->space),
			      KEY(*DENSE_AT(&keeper->first_pointers, uint64_t, batch->thread)),
			      NULL);
	while (event->kind == TRACERD_UNMAP &&
	       (node = g_tree_lower_bound(ended_in(keeper, batch->space), KEY(fields[0]))) &&
	       (uintptr_t)g_tree_node_key(node) - fields[0] < fields[1])
		g_tree_remove(ended_in(keeper, batch->space), g_tree_node_key(node));
}

static GArray *spans_of(const struct blocks *blocks, bool are_live)
{
	GArray *spans = g_array_new(false, false, sizeof(struct span));

	for (const struct heap_block *block = NULL; (block = blocks_next(blocks, block));)
		if (block_is_live(block) == are_live)
			g_array_append_val(spans, ((struct span){block->start, block_end(block)}));
	return spans;
}

struct inventory *inventory_take(const struct heap *heap, struct stack_keeper *keeper,
				 uint64_t scan)
{
	const struct blocks *blocks = &heap->layers[LAYER_STANDARD];
	const struct inventory inventory = {
		.scan = scan,
		.is_complete = heap->is_complete && !blocks->is_inherited &&
			       !heap->layers[LAYER_MAPPINGS].is_inherited,
		.live = spans_of(blocks, true),
		.freed = spans_of(blocks, false),
		.own_mappings = spans_of(&heap->layers[LAYER_MAPPINGS], true),
		.ended_stacks = g_array_new(false, false, sizeof(uint64_t)),
	};

	for (GTreeNode *node = g_tree_node_first(ended_in(keeper, heap->space)); node;
	     node = g_tree_node_next(node))
		g_array_append_val(inventory.ended_stacks,
				   (uint64_t){(uintptr_t)g_tree_node_key(node)});
	return g_memdup2(&inventory, sizeof(inventory));
}

void inventory_free(struct inventory *inventory)
{
	g_array_unref(inventory->live);
	g_array_unref(inventory->freed);
	g_array_unref(inventory->own_mappings);
	g_array_unref(inventory->ended_stacks);
	g_free(inventory);
}
