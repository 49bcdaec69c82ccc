#include "client/model/events.h"

#include "client/model/objects.h"

#include <sched.h>

struct child {
	uint64_t pid;
	struct space *parent; /* NULL once it has started */
	struct heap *heap;    /* the parent's at the fork; NULL if children are not followed */
	struct earlier_heap *earlier; /* the same */
};

static struct child *child_of(struct program *program, uint64_t pid)
{
	return TABLE_ROW(&program->children, &(struct child){.pid = pid}, parent);
}

static void on_fork(struct program *program, struct space *parent, uint64_t pid)
{
	bool is_followed = json_is_true(json_at(program->header, "follow"));
	struct child *child = child_of(program, pid);

	*child = (struct child){pid, parent, .heap = is_followed ? heap_fork(parent->heap) : NULL};
	if (parent->earlier.count)
		earlier_inherit(child->earlier = SCOPE_NEW(struct earlier_heap, 1),
				&parent->earlier);
}

static void inherit(struct program *program, struct space *space, struct child *child)
{
	const struct space *parent = g_steal_pointer(&child->parent);

	if (!parent || parent == space)
		return;
	space->heap = child->heap ?: space->heap;
	space->heap->space = space->index;
	g_ptr_array_extend(space->code, parent->code, NULL, NULL);
	if (!program->objects)
		return;
	for (GTreeNode *node = g_tree_node_first(parent->mapped); node;
	     node = g_tree_node_next(node))
		ranges_set(space->mapped, *(const struct range *)value_of(node));
	if (child->earlier)
		earlier_inherit(&space->earlier, child->earlier);
	space->modules = OWNED(module_set_copy(parent->modules), module_set_free);
	g_ptr_array_extend(space->without_note, parent->without_note, NULL, NULL);
	/* Only in a damaged trace does the child have a past. */
	objects_forget(program->objects, space, 0, UINT64_MAX);
}

static void on_map(struct program *program, struct space *space, uint32_t pid,
		   const struct tracerd_mapping *mapping)
{
	bool is_code = mapping && mapping->flags & TRACERD_MAPPING_EXECUTE;

	if (is_code) {
		g_ptr_array_add(space->code, (void *)mapping);
		*DENSE_AT(&program->pid_of_mapping, uint32_t, mapping->id) = pid;
	}
	if (!mapping || !program->objects)
		return;
	objects_forget(program->objects, space, mapping->start, mapping->end);
	ranges_set(space->mapped, (struct range){mapping->start, mapping->end, mapping});
	if (is_code && (mapping->inode || program_module(program, mapping)))
		g_ptr_array_add(space->without_note, (void *)mapping);
}

/* They still count as not freed, but no longer name any memory. */
static void unmap_blocks(struct objects *objects, struct space *space, enum layer layer,
			 uint64_t start, uint64_t end)
{
	struct blocks *blocks = &space->heap->layers[layer];

	for (struct heap_block *block;
	     end > start && (block = blocks_near(blocks, end - 1).below) &&
	     (block->start >= start || block_end(block) > start);
	     end = block->start) {
		blocks_mark_unmapped(blocks, block);
		objects_forget(objects, space, block->start, block_end(block));
	}
}

static void on_unmap(struct objects *objects, struct space *space, uint64_t start, uint64_t size)
{
	uint64_t end = end_of(start, size);
	uint64_t low = start, high = end;
	GTreeNode *stack = NULL;

	earlier_unmap(&space->earlier, &low, &high);
	unmap_blocks(objects, space, LAYER_STANDARD, start, end);
	unmap_blocks(objects, space, LAYER_POOLS, start, end);
	objects_forget(objects, space, low, high);
	ranges_set(space->mapped, (struct range){start, end, NULL});
	module_set_remove(space->modules, start, size);
	while ((stack = g_tree_lower_bound(space->stacks, KEY(start))) &&
	       (uintptr_t)g_tree_node_key(stack) < end)
		g_tree_remove(space->stacks, g_tree_node_key(stack));
}

static void on_census(struct program *program, struct space *space, uint64_t id)
{
	earlier_load(&space->earlier, program->reader, id);
	objects_forget(program->objects, space, 0, UINT64_MAX);
}

void program_follow(struct program *program, const struct tracerd_batch *batch,
		    const struct tracerd_record *record)
{
	struct space *space = program_space(program, batch->space);
	struct objects *objects = program->objects;
	const uint64_t *fields = record->event->fields;

	if (record->kind == TRACERD_THREAD_START)
		inherit(program, space, child_of(program, batch->pid));

	const struct heap_block *changed = heap_follow(space->heap, batch, record);

	if (changed && objects)
		objects_note_block(objects, space, changed);
	else if (record->kind == TRACERD_THREAD_START && objects)
		objects_note_stack(objects, space, batch, fields[1]);
	else if (record->kind == TRACERD_THREAD_END)
		program_thread(program, batch->thread)->has_ended = true;
	else if (record->kind == TRACERD_FORK && !(fields[1] & CLONE_VM))
		on_fork(program, space, fields[0]);
	else if (record->kind == TRACERD_MAP)
		on_map(program, space, batch->pid,
		       tracerd_reader_mapping(program->reader, fields[0]));
	else if (record->kind == TRACERD_UNMAP && objects)
		on_unmap(objects, space, fields[0], fields[1]);
	else if (record->kind == TRACERD_RELEASE && objects)
		objects_forget(objects, space, fields[0],
			       earlier_release(&space->earlier, fields[0]));
	else if (record->kind == TRACERD_CENSUS && objects)
		on_census(program, space, fields[0]);
	else
		frames_follow(&program->frames, batch, record);
}

GArray *event_bitmap(const struct tracerd_event *event)
{
	GArray *ids = g_array_new(false, false, sizeof(uint32_t));

	for (uint32_t id = 0; id / 8 < event->data_size; id++)
		if (((const uint8_t *)event->data)[id / 8] >> id % 8 & 1)
			g_array_append_val(ids, id);
	return ids;
}
