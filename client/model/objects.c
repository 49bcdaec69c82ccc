#include "client/model/objects.h"

/* The main stack grows with no event. The kernel keeps at least this much free below it. */
#define MAIN_STACK_ROOM (UINT64_C(128) << 20)

/* An answer in the making: each step narrows the range for which it holds. */
struct answer {
	uint64_t address;
	uint64_t start, end;
	uint64_t base;
	struct object *object;
};

struct objects *objects_new(struct program *program)
{
	static const struct extent none;
	struct objects *objects = program->objects = SCOPE_NEW(struct objects, 1);

	for (size_t i = 0; i < OBJECTS_BY_INSTRUCTION; i++)
		objects->by_instruction[i] = &none;
	objects->program = program;
	objects->extents.size = sizeof(struct extent);
	OWNED(&objects->extents, arena_clear);
	return objects;
}

struct object *objects_find(struct objects *objects, struct object like)
{
	like.index = objects->all.count;

	struct object *object = TABLE_ROW(&objects->all, &like, index);

	object->whole = object->whole ?: object;
	return object;
}

static struct object *find(struct objects *objects, const struct space *space, struct object like)
{
	like.space = space->index;
	return objects_find(objects, like);
}

void objects_forget(struct objects *objects, struct space *space, uint64_t start, uint64_t end)
{
	for (struct extent *extent;
	     end > start && (extent = value_of(neighbours_of(space->extents, end - 1).before)) &&
	     extent->start + extent->size > start;) {
		end = extent->start;
		g_tree_remove(space->extents, KEY(extent->start));
		extent->size = 0;
		arena_give_back(&objects->extents, extent);
	}
}

static struct object *object_of_block(struct objects *objects, const struct space *space,
				      const struct heap_block *block)
{
	const struct heap_call *call = &block->life.allocated;
	struct object *object =
		find(objects, space,
		     (struct object){OBJECT_HEAP, .id = call->stack, .thread = call->thread,
				     .tid = call->tid, .start = block->start});

	object->size = MAX(object->size, block->life.size);
	return object;
}

void objects_note_block(struct objects *objects, struct space *space,
			const struct heap_block *block)
{
	objects_forget(objects, space, block->start, block_end(block));
	if (block_is_live(block) && block->life.size)
		object_of_block(objects, space, block);
}

void objects_note_stack(struct objects *objects, struct space *space,
			const struct tracerd_batch *batch, uint64_t pointer)
{
	struct object like = {OBJECT_STACK, .id = batch->thread, .thread = batch->thread,
			      .tid = batch->tid, .start = pointer};
	struct object *stack = find(objects, space, like);
	/* A new thread's pointer may be one past the end of its stack. */
	uint64_t inside = pointer - 1;
	const struct range *region = ranges_at(space->mapped, inside);

	if (region) {
		/* libc hands the stack of a thread that has ended to the next one. */
		GTreeNode *node = g_tree_lower_bound(space->stacks, KEY(region->start));
		const struct object *old = value_of(node);

		if (old && (uintptr_t)g_tree_node_key(node) < region->end &&
		    program_thread(objects->program, old->thread)->has_ended)
			g_tree_remove(space->stacks, g_tree_node_key(node));
		objects_forget(objects, space, region->start - MIN(region->start, 1), region->end);
	}
	if (pointer)
		g_tree_insert(space->stacks, KEY(inside), stack);
}

static const struct tracerd_mapping *mapping_of(const struct range *region)
{
	return region->value;
}

static void narrow(struct answer *answer, uint64_t start, uint64_t end)
{
	answer->start = MAX(answer->start, start);
	answer->end = MIN(answer->end, end);
}

/*
 * The client writes a module's note beside the stream, so it may come after the mapping. Returns
 * whether any has come.
 */
static bool load_modules(struct objects *objects, struct space *space)
{
	guint waiting = space->without_note->len;

	for (guint i = 0; i < space->without_note->len;) {
		const struct tracerd_mapping *mapping = space->without_note->pdata[i];
		const struct range *region = ranges_at(space->mapped, mapping->start);
		bool mapped = region && mapping_of(region)->inode == mapping->inode;
		struct module *module = program_module(objects->program, mapping);

		if (module && mapped) {
			module_set_add(space->modules, module);
			objects_forget(objects, space, module_start(module), module_end(module));
		}
		if (module || !mapped)
			g_ptr_array_remove_index(space->without_note, i);
		else
			i++;
	}
	return space->without_note->len < waiting;
}

static void answer_mapping(struct objects *objects, struct space *space, struct answer *answer,
			   const struct tracerd_mapping *mapping, struct module *module)
{
	const char *path = module ? module_path(module) : mapping->path;
	/* mprotect() and growth cut a mapping into many; anonymous ones have only their address. */
	struct object like = {OBJECT_MAPPING,
			      .id = *path ? 0 : mapping->start,
			      .owner = g_string_chunk_insert_const(objects->program->strings, path),
			      .start = mapping->start,
			      .module = module,
			      .label = mapping->path};
	struct object *object = answer->object = find(objects, space, like);

	if (module) {
		object->start = module_start(module);
		object->size = module_end(module) - module_start(module);
	} else {
		object->size = MAX(object->size, mapping->end - mapping->start);
	}
	answer->base = mapping->start;
}

static bool answer_global(struct objects *objects, struct space *space, struct answer *answer,
			  struct module *module)
{
	struct symbol variable;

	narrow(answer, module_start(module), module_end(module));
	module_variable_extent(module, answer->address, &answer->start, &answer->end);
	if (!module_variable_at(module, answer->address, &variable))
		return false;
	answer->object =
		find(objects, space,
		     (struct object){OBJECT_GLOBAL, .id = variable.address, .owner = module,
				     .start = variable.address, .size = variable.size,
				     .module = module, .label = variable.name});
	answer->base = variable.address;
	return true;
}

/* Where stacks share a mapping, each has what lies below its pointer and the last has the rest. */
static bool answer_stack(const struct space *space, struct answer *answer,
			 const struct range *region)
{
	const char *path = mapping_of(region)->path;

	if (*path && !g_str_has_prefix(path, "[stack") && !g_str_has_prefix(path, "[anon"))
		return false;

	struct neighbours near = neighbours_of(space->stacks, answer->address - 1);
	uint64_t below = near.before ? (uintptr_t)g_tree_node_key(near.before) : 0;
	uint64_t above = near.after ? (uintptr_t)g_tree_node_key(near.after) : UINT64_MAX;

	if (above < region->end)
		answer->object = value_of(near.after);
	else if (near.before && below >= region->start)
		answer->object = value_of(near.before);
	else
		return false;
	narrow(answer, near.before ? below + 1 : 0, end_of(above, 1));
	answer->base = answer->object->start = region->start;
	answer->object->size = region->end - region->start;
	return true;
}

static void answer_unmapped(struct objects *objects, struct space *space, struct answer *answer)
{
	struct neighbours near = neighbours_of(space->mapped, answer->address);
	const struct range *below = value_of(near.before), *above = value_of(near.after);

	narrow(answer, below ? below->end : 0, above ? above->start : UINT64_MAX);
	if (above && g_str_equal(mapping_of(above)->path, "[stack]")) {
		uint64_t floor = above->start - MIN(above->start, MAIN_STACK_ROOM);

		if (answer->address < floor) {
			narrow(answer, 0, floor);
		} else {
			narrow(answer, floor, UINT64_MAX);
			if (answer_stack(space, answer, above))
				return;
		}
	}
	answer->object = find(objects, space, (struct object){.kind = OBJECT_UNKNOWN});
}

/* The kernel merges a module's bss with an anonymous neighbour, so a region may hold both. */
static void narrow_to_outside_modules(const struct space *space, struct answer *answer,
				      const struct range *region)
{
	const struct module *first = module_set_find(space->modules, region->start);

	if (first && module_end(first) <= answer->address)
		narrow(answer, module_end(first), UINT64_MAX);
	else if (module_set_find(space->modules, region->end - 1))
		narrow(answer, 0, module_start(module_set_find(space->modules, region->end - 1)));
}

/* The innermost live block. Mappings are left out, as they would hide the globals and stacks in
 * them. */
static bool answer_heap(struct objects *objects, struct space *space, struct answer *answer)
{
	for (enum layer layer = LAYER_POOLS; layer > LAYER_MAPPINGS; layer--) {
		struct near_blocks near = blocks_near(&space->heap->layers[layer], answer->address);

		if (!near.below || answer->address >= block_end(near.below)) {
			narrow(answer, near.below ? block_end(near.below) : 0,
			       near.above ? near.above->start : UINT64_MAX);
			continue;
		}
		narrow(answer, near.below->start, block_end(near.below));
		if (block_is_live(near.below) && !near.below->life.is_unmapped) {
			answer->object = object_of_block(objects, space, near.below);
			answer->base = near.below->start;
			return true;
		}
	}
	return false;
}

static bool answer_earlier(struct objects *objects, struct space *space, struct answer *answer)
{
	const struct census_block *block =
		earlier_at(&space->earlier, answer->address, &answer->start, &answer->end);

	if (!block)
		return false;

	struct object like = {OBJECT_HEAP,
			      .id = block->name,
			      .owner = space->earlier.blocks,
			      .start = block->start,
			      .is_earlier = true,
			      .source = json_array_get(space->earlier.names, block->name)};

	/* It stays the same object from one census to the next. */
	if (space->earlier.is_renewed) {
		g_autofree char *text = json_dumps(like.source, JSON_COMPACT | JSON_SORT_KEYS);

		like.owner = g_string_chunk_insert_const(objects->program->strings, text ?: "");
		like.id = json_at(like.source, "name") ? 0 : block->start;
	}
	answer->object = find(objects, space, like);
	answer->object->size = MAX(answer->object->size, block->size);
	answer->base = block->start;
	return true;
}

static void answer_outside_heap(struct objects *objects, struct space *space, struct answer *answer)
{
	const struct range *region = ranges_at(space->mapped, answer->address);
	struct module *module = module_set_find(space->modules, answer->address);

	if (!region) {
		answer_unmapped(objects, space, answer);
		return;
	}
	narrow(answer, region->start, region->end);
	if (!module)
		narrow_to_outside_modules(space, answer, region);
	if (module ? !answer_global(objects, space, answer, module)
		   : !answer_stack(space, answer, region))
		answer_mapping(objects, space, answer, mapping_of(region), module);
}

static const struct extent *work_out(struct objects *objects, struct space *space, uint64_t address)
{
	struct neighbours near = neighbours_of(space->extents, address);
	const struct extent *below = value_of(near.before), *above = value_of(near.after);

	if (below && address - below->start < below->size)
		return below;
	if (load_modules(objects, space))
		return work_out(objects, space, address);

	struct answer answer = {address, below ? below->start + below->size : 0,
				.end = above ? above->start : UINT64_MAX};
	struct extent *extent = arena_take(&objects->extents);

	if (!answer_heap(objects, space, &answer) && !answer_earlier(objects, space, &answer))
		answer_outside_heap(objects, space, &answer);
	*extent = (struct extent){answer.start, answer.end - answer.start, answer.base,
				  answer.object};
	g_tree_insert(space->extents, KEY(extent->start), extent);
	return extent;
}

static bool holds(const struct extent *extent, uint32_t space, uint64_t address)
{
	return extent && address - extent->start < extent->size && extent->object->space == space;
}

const struct extent *objects_at(struct objects *objects, uint32_t space, uint64_t address)
{
	/* No range can hold the very last address. */
	address = MIN(address, UINT64_MAX - 1);

	const struct extent **page = &objects->by_page[(address >> 12) % OBJECTS_BY_PAGE];
	const struct extent **granule = &objects->by_granule[(address >> 5) % OBJECTS_BY_GRANULE];

	if (holds(*page, space, address))
		return *page;
	if (!holds(*granule, space, address))
		*granule = work_out(objects, program_space(objects->program, space), address);
	return *page = *granule;
}

const struct object *objects_get(const struct objects *objects, uint32_t index)
{
	return ((struct object **)objects->all.rows.items)[index];
}
