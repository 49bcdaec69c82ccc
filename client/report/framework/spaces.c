#include "client/report/framework/spaces.h"

#include <sched.h>

#define EXTENTS_PER_SLAB 1024
static const struct extent no_extent;

static int by_address(const void *a, const void *b, G_GNUC_UNUSED void *context)
{
	return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

struct named_object *space_new_object(struct objects *objects, const struct space *space,
				      enum object_kind kind, uint64_t start, uint64_t size)
{
	struct named_object *named = g_new0(struct named_object, 1);

	named->object = (struct object){.index = objects->all->len,
					.kind = kind,
					.space = space->index,
					.start = start,
					.size = size};
	g_ptr_array_add(objects->all, named);
	return named;
}

static void object_free(void *named)
{
	g_free(((struct named_object *)named)->name);
	g_free(named);
}

static void space_free(struct space *space)
{
	if (!space)
		return;
	g_tree_unref(space->regions);
	g_tree_unref(space->extents);
	snapshot_free(space->at_fork);
	g_tree_unref(space->stacks);
	g_hash_table_unref(space->heap_sites);
	g_hash_table_unref(space->globals);
	g_hash_table_unref(space->mapped);
	module_set_free(space->modules);
	g_ptr_array_unref(space->code);
	g_ptr_array_unref(space->without_note);
	g_free(space);
}

struct space *objects_space(struct objects *objects, uint32_t index)
{
	struct space **slot = DENSE_AT(&objects->spaces, struct space *, index);

	if (*slot)
		return *slot;

	struct space *space = *slot = g_new0(struct space, 1);

	OWNED(space, space_free);
	space->index = index;
	space->regions = g_tree_new_full(by_address, NULL, NULL, g_free);
	space->extents = g_tree_new_with_data(by_address, NULL);
	space->stacks = g_tree_new_with_data(by_address, NULL);
	space->heap_sites = g_hash_table_new(NULL, NULL);
	space->globals = g_hash_table_new(NULL, NULL);
	space->mapped = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	space->modules = module_set_new();
	space->code = g_ptr_array_new();
	space->without_note = g_ptr_array_new();
	return space;
}

struct objects *objects_new(struct trace *trace)
{
	struct objects *objects = SCOPE_NEW(struct objects, 1);

	for (size_t i = 0; i < OBJECTS_HINTS; i++)
		objects->hints.by_instruction[i] = &no_extent;
	objects->trace = trace;
	objects->all = g_ptr_array_new_with_free_func(object_free);
	objects->parents = g_hash_table_new(NULL, NULL);
	objects->extent_slabs = g_ptr_array_new_with_free_func(g_free);
	objects->spare_extents = g_ptr_array_new();
	return objects;
}

void objects_free(struct objects *objects)
{
	if (!objects)
		return;
	g_ptr_array_unref(objects->all);
	g_hash_table_unref(objects->parents);
	g_ptr_array_unref(objects->extent_slabs);
	g_ptr_array_unref(objects->spare_extents);
}

const struct extent *space_add_extent(struct objects *objects, struct space *space,
				      struct extent value)
{
	GPtrArray *spare = objects->spare_extents;

	if (!spare->len) {
		struct extent *slab = memory_zeroed(EXTENTS_PER_SLAB, sizeof(*slab), "heap blocks");

		g_ptr_array_add(objects->extent_slabs, slab);
		for (size_t i = 0; i < EXTENTS_PER_SLAB; i++)
			g_ptr_array_add(spare, &slab[i]);
	}

	struct extent *extent = g_ptr_array_steal_index_fast(spare, spare->len - 1);

	*extent = value;
	g_tree_insert(space->extents, KEY(extent->start), extent);
	return extent;
}

static void extent_remove(struct objects *objects, struct space *space, struct extent *extent)
{
	g_tree_remove(space->extents, KEY(extent->start));
	extent->size = 0;
	g_ptr_array_add(objects->spare_extents, extent);
}

/* Counts a block towards the space's object for its stack. */
static const struct object *site_of(struct objects *objects, struct space *space,
				    const struct object *block)
{
	struct named_object *site = g_hash_table_lookup(space->heap_sites, KEY(block->stack));

	if (!site) {
		site = space_new_object(objects, space, OBJECT_HEAP, block->start, 0);
		site->object.stack = block->stack;
		site->object.thread = block->thread;
		site->object.tid = block->tid;
		g_hash_table_insert(space->heap_sites, KEY(block->stack), site);
	}
	site->object.size = MAX(site->object.size, block->size);
	return &site->object;
}

static void recall_block(struct objects *objects, struct space *space, struct extent block)
{
	snapshot_remove(&space->at_fork, block.start);
	block.object = site_of(objects, space, block.object);
	space_add_extent(objects, space, block);
}

void space_recall(struct objects *objects, struct space *space, uint64_t address)
{
	const struct extent *block = snapshot_near(space->at_fork, address).below.value;

	if (block && address - block->start < block->size)
		recall_block(objects, space, *block);
}

void space_forget(struct objects *objects, struct space *space, uint64_t start, uint64_t end,
		  bool heap_too)
{
	for (const struct extent *block;
	     heap_too && space->at_fork && end > start &&
	     (block = snapshot_near(space->at_fork, end - 1).below.value) &&
	     block->start + block->size > start;)
		snapshot_remove(&space->at_fork, block->start);
	while (end > start) {
		struct extent *extent = value_of(neighbours_of(space->extents, end - 1).before);

		if (!extent || extent->start + extent->size <= start)
			return;
		end = extent->start;
		if (heap_too || extent->object->kind != OBJECT_HEAP)
			extent_remove(objects, space, extent);
	}
}

static void region_add(struct space *space, struct region region)
{
	if (region.start < region.end)
		g_tree_insert(space->regions, KEY(region.start),
			      g_memdup2(&region, sizeof(region)));
}

const struct region *space_region_at(const struct space *space, uint64_t address)
{
	const struct region *region = value_of(neighbours_of(space->regions, address).before);

	return region && address < region->end ? region : NULL;
}

static void regions_clear(struct space *space, uint64_t start, uint64_t end)
{
	while (end > start) {
		const struct region *last = value_of(neighbours_of(space->regions, end - 1).before);

		if (!last || last->end <= start)
			return;

		struct region old = *last;

		g_tree_remove(space->regions, KEY(old.start));
		region_add(space, (struct region){old.start, start, old.mapping});
		region_add(space, (struct region){end, old.end, old.mapping});
	}
}

static void on_map(struct objects *objects, struct space *space, uint64_t id)
{
	const struct tracerd_mapping *mapping = tracerd_reader_mapping(objects->trace->reader, id);

	if (!mapping)
		return;
	space_forget(objects, space, mapping->start, mapping->end, false);
	regions_clear(space, mapping->start, mapping->end);
	region_add(space, (struct region){mapping->start, mapping->end, mapping});
	if (mapping->flags & TRACERD_MAPPING_EXECUTE) {
		g_ptr_array_add(space->code, (void *)mapping);
		if (mapping->inode)
			g_ptr_array_add(space->without_note, (void *)mapping);
	}
}

static void on_unmap(struct objects *objects, struct space *space, uint64_t start, uint64_t size)
{
	uint64_t end = end_of(start, size);
	GTreeNode *stack = NULL;

	space_forget(objects, space, start, end, true);
	regions_clear(space, start, end);
	module_set_remove(space->modules, start, size);
	while ((stack = g_tree_lower_bound(space->stacks, KEY(start))) &&
	       (uintptr_t)g_tree_node_key(stack) < end)
		g_tree_remove(space->stacks, g_tree_node_key(stack));
}

static void on_allocate(struct objects *objects, struct space *space, const struct object *block)
{
	uint64_t end = end_of(block->start, block->size);

	if (!block->start || end == block->start)
		return;
	space_forget(objects, space, block->start, end, true);
	space_add_extent(objects, space,
			 (struct extent){block->start, end - block->start, block->start,
					 site_of(objects, space, block)});
}

static struct extent *block_starting_at(struct objects *objects, struct space *space,
					uint64_t address)
{
	space_recall(objects, space, address);

	struct extent *extent = g_tree_lookup(space->extents, KEY(address));

	return extent && extent->object->kind == OBJECT_HEAP ? extent : NULL;
}

static void on_free(struct objects *objects, struct space *space, uint32_t thread, uint64_t address)
{
	struct extent *block = block_starting_at(objects, space, address);

	*DENSE_AT(&objects->last_freed, struct extent, thread) = block ? *block : no_extent;
	if (block)
		extent_remove(objects, space, block);
}

static void put_back(struct objects *objects, struct space *space, struct extent block)
{
	struct object site = *block.object;

	site.start = block.start;
	site.size = block.size;
	on_allocate(objects, space, &site);
}

static void on_failed_realloc(struct objects *objects, struct space *space, uint32_t thread,
			      uint64_t address)
{
	const struct extent *block = DENSE_AT(&objects->last_freed, struct extent, thread);

	if (block->size && block->start == address)
		put_back(objects, space, *block);
}

static void on_usable_size(struct objects *objects, struct space *space, uint64_t address,
			   uint64_t size)
{
	const struct extent *block = block_starting_at(objects, space, address);

	if (block && size > block->size)
		put_back(objects, space, (struct extent){address, size, address, block->object});
}

static void on_thread_start(struct objects *objects, struct space *space,
			    const struct tracerd_batch *batch, uint64_t pointer)
{
	struct named_object *stack = space_new_object(objects, space, OBJECT_STACK, pointer, 0);
	/* A new thread's pointer may be one past the end of its stack. */
	uint64_t inside = pointer - 1;
	const struct region *region = space_region_at(space, inside);

	stack->object.thread = batch->thread;
	stack->object.tid = batch->tid;
	*DENSE_AT(&objects->stacks, struct named_object *, batch->thread) = stack;
	if (region) {
		/* libc hands the stack of a thread that has ended to the next one. */
		GTreeNode *old = g_tree_lower_bound(space->stacks, KEY(region->start));

		if (old && (uintptr_t)g_tree_node_key(old) < region->end &&
		    ((struct named_object *)value_of(old))->ended)
			g_tree_remove(space->stacks, g_tree_node_key(old));
		space_forget(objects, space, region->start - MIN(region->start, 1), region->end,
			     false);
	}
	if (pointer)
		g_tree_insert(space->stacks, KEY(inside), stack);
}

/* Empties `extents`, so that the next fork has only what was used in between to deal with. */
static void put_blocks_aside(struct objects *objects, struct space *space)
{
	for (struct extent *extent; (extent = value_of(g_tree_node_first(space->extents)));) {
		if (extent->object->kind == OBJECT_HEAP)
			snapshot_put(&space->at_fork, extent->start, extent, sizeof(*extent));
		extent_remove(objects, space, extent);
	}
}

static void inherit(struct objects *objects, struct space *child, struct space *parent)
{
	for (GTreeNode *node = g_tree_node_first(parent->regions); node;
	     node = g_tree_node_next(node))
		region_add(child, *(const struct region *)value_of(node));
	put_blocks_aside(objects, parent);
	/* Only in a damaged trace does the child have a past. */
	space_forget(objects, child, 0, UINT64_MAX, true);
	child->at_fork = snapshot_copy(parent->at_fork);
	module_set_free(child->modules);
	child->modules = module_set_copy(parent->modules);
	g_ptr_array_extend(child->code, parent->code, NULL, NULL);
	g_ptr_array_extend(child->without_note, parent->without_note, NULL, NULL);
}

/* As heap objects, these would hide the globals and stacks inside them. */
static bool is_mapping(uint64_t family)
{
	return family == TRACERD_FAMILY_MMAP || family == TRACERD_FAMILY_BRK;
}

void objects_apply(struct objects *objects, const struct tracerd_batch *batch,
		   const struct tracerd_record *record)
{
	struct space *space = objects_space(objects, batch->space);
	struct space *parent = g_hash_table_lookup(objects->parents, KEY(batch->pid));
	struct named_object *stack =
		*DENSE_AT(&objects->stacks, struct named_object *, batch->thread);
	const uint64_t *fields = record->event->fields;

	if (parent && g_hash_table_remove(objects->parents, KEY(batch->pid)) && parent != space)
		inherit(objects, space, parent);
	switch (record->kind) {
	case TRACERD_THREAD_START:
		on_thread_start(objects, space, batch, fields[1]);
		break;
	case TRACERD_THREAD_END:
		if (stack)
			stack->ended = true;
		break;
	case TRACERD_FORK:
		if (!(fields[1] & CLONE_VM))
			g_hash_table_insert(objects->parents, KEY(fields[0]), space);
		break;
	case TRACERD_MAP:
		on_map(objects, space, fields[0]);
		break;
	case TRACERD_UNMAP:
		on_unmap(objects, space, fields[0], fields[1]);
		break;
	case TRACERD_ALLOCATE:
		if (fields[4] & TRACERD_ALLOCATION_RESTORED)
			on_failed_realloc(objects, space, batch->thread, fields[0]);
		else if (!is_mapping(fields[3]))
			on_allocate(objects, space,
				    &(struct object){.start = fields[0],
						     .size = fields[1],
						     .stack = fields[2],
						     .thread = batch->thread,
						     .tid = batch->tid});
		break;
	case TRACERD_FREE:
		if (!is_mapping(fields[2]))
			on_free(objects, space, batch->thread, fields[0]);
		break;
	case TRACERD_USABLE_SIZE:
		on_usable_size(objects, space, fields[0], fields[1]);
		break;
	default:
		break;
	}
}
