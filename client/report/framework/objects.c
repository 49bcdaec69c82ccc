#include "client/report/framework/spaces.h"

/* The main stack grows with no event. The kernel keeps at least this much free below it. */
#define MAIN_STACK_ROOM (UINT64_C(128) << 20)

/* An answer in the making: each step narrows the range for which it holds. */
struct answer {
	uint64_t address;
	uint64_t start, end;
	uint64_t base;
	struct named_object *named;
};

static void narrow(struct answer *answer, uint64_t start, uint64_t end)
{
	answer->start = MAX(answer->start, start);
	answer->end = MIN(answer->end, end);
}

/* The client writes a module's note beside the stream, so it may come after the mapping. */
static void load_modules(struct objects *objects, struct space *space)
{
	for (guint i = 0; i < space->without_note->len;) {
		const struct tracerd_mapping *mapping = space->without_note->pdata[i];
		const struct region *region = space_region_at(space, mapping->start);
		bool mapped = region && region->mapping->inode == mapping->inode;
		struct module *module = places_module(objects->trace->places, mapping);

		if (module && mapped) {
			module_set_add(space->modules, module);
			space_forget(objects, space, module_start(module), module_end(module),
				     false);
		}
		if (module || !mapped)
			g_ptr_array_remove_index(space->without_note, i);
		else
			i++;
	}
}

static void answer_mapping(struct objects *objects, struct space *space, struct answer *answer,
			   const struct tracerd_mapping *mapping, struct module *module)
{
	const char *path = module ? module_path(module) : mapping->path;
	/* mprotect() and growth cut a mapping into many; anonymous ones have only their address. */
	char *key =
		*path ? g_strdup(path) : g_strdup_printf("%" G_GINT64_MODIFIER "x", mapping->start);
	struct named_object *named = g_hash_table_lookup(space->mapped, key);

	if (!named) {
		named = space_new_object(objects, space, OBJECT_MAPPING, mapping->start, 0);
		named->object.mapping = mapping;
		named->module = module;
	}
	g_hash_table_insert(space->mapped, key, named);
	if (module) {
		named->object.start = module_start(module);
		named->object.size = module_end(module) - module_start(module);
	} else {
		named->object.size = MAX(named->object.size, mapping->end - mapping->start);
	}
	answer->named = named;
	answer->base = mapping->start;
}

static bool answer_global(struct objects *objects, struct space *space, struct answer *answer,
			  const struct tracerd_mapping *mapping, struct module *module)
{
	struct symbol variable;

	narrow(answer, module_start(module), module_end(module));
	module_variable_extent(module, answer->address, &answer->start, &answer->end);
	if (!module_variable_at(module, answer->address, &variable))
		return false;

	struct named_object *named = g_hash_table_lookup(space->globals, KEY(variable.address));

	if (!named || named->module != module) {
		named = space_new_object(objects, space, OBJECT_GLOBAL, variable.address,
					 variable.size);
		named->object.mapping = mapping;
		named->module = module;
		named->symbol = variable.name;
		g_hash_table_insert(space->globals, KEY(variable.address), named);
	}
	answer->named = named;
	answer->base = variable.address;
	return true;
}

/* Where stacks share a mapping, each has what lies below its pointer and the last has the rest. */
static bool answer_stack(const struct space *space, struct answer *answer,
			 const struct region *region)
{
	if (*region->mapping->path && !g_str_has_prefix(region->mapping->path, "[stack") &&
	    !g_str_has_prefix(region->mapping->path, "[anon"))
		return false;

	struct neighbours near = neighbours_of(space->stacks, answer->address - 1);
	uint64_t below = near.before ? (uintptr_t)g_tree_node_key(near.before) : 0;
	uint64_t above = near.after ? (uintptr_t)g_tree_node_key(near.after) : UINT64_MAX;

	if (above < region->end)
		answer->named = value_of(near.after);
	else if (near.before && below >= region->start)
		answer->named = value_of(near.before);
	else
		return false;
	narrow(answer, near.before ? below + 1 : 0, end_of(above, 1));
	answer->base = answer->named->object.start = region->start;
	answer->named->object.size = region->end - region->start;
	return true;
}

static void answer_unmapped(struct objects *objects, struct space *space, struct answer *answer)
{
	struct neighbours near = neighbours_of(space->regions, answer->address);
	const struct region *below = value_of(near.before), *above = value_of(near.after);

	narrow(answer, below ? below->end : 0, above ? above->start : UINT64_MAX);
	if (above && g_str_equal(above->mapping->path, "[stack]")) {
		uint64_t floor = above->start - MIN(above->start, MAIN_STACK_ROOM);

		if (answer->address < floor) {
			narrow(answer, 0, floor);
		} else {
			narrow(answer, floor, UINT64_MAX);
			if (answer_stack(space, answer, above))
				return;
		}
	}
	if (!space->unknown)
		space->unknown = space_new_object(objects, space, OBJECT_UNKNOWN, 0, 0);
	answer->named = space->unknown;
}

/* The kernel merges a module's bss with an anonymous neighbour, so a region may hold both. */
static void narrow_to_outside_modules(const struct space *space, struct answer *answer,
				      const struct region *region)
{
	const struct module *first = module_set_find(space->modules, region->start);

	if (first && module_end(first) <= answer->address)
		narrow(answer, module_end(first), UINT64_MAX);
	else if (module_set_find(space->modules, region->end - 1))
		narrow(answer, 0, module_start(module_set_find(space->modules, region->end - 1)));
}

static void narrow_to_gap(struct answer *answer, const struct extent *below,
			  const struct extent *above)
{
	narrow(answer, below ? below->start + below->size : 0, above ? above->start : UINT64_MAX);
}

static const struct extent *work_out(struct objects *objects, struct space *space, uint64_t address)
{
	struct answer answer = {.address = address, .end = UINT64_MAX};

	load_modules(objects, space);

	struct neighbours near = neighbours_of(space->extents, address);
	struct snapshot_neighbours aside = snapshot_near(space->at_fork, address);
	const struct region *region = space_region_at(space, address);
	struct module *module = module_set_find(space->modules, address);

	narrow_to_gap(&answer, value_of(near.before), value_of(near.after));
	narrow_to_gap(&answer, aside.below.value, aside.above.value);
	if (!region) {
		answer_unmapped(objects, space, &answer);
	} else {
		narrow(&answer, region->start, region->end);
		if (!module)
			narrow_to_outside_modules(space, &answer, region);
		if (module ? !answer_global(objects, space, &answer, region->mapping, module)
			   : !answer_stack(space, &answer, region))
			answer_mapping(objects, space, &answer, region->mapping, module);
	}
	return space_add_extent(objects, space,
				(struct extent){answer.start, answer.end - answer.start,
						answer.base, &answer.named->object});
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
	if (!holds(*granule, space, address)) {
		struct space *known = objects_space(objects, space);

		space_recall(objects, known, address);

		const struct extent *extent =
			value_of(neighbours_of(known->extents, address).before);

		*granule =
			holds(extent, space, address) ? extent : work_out(objects, known, address);
	}
	return *page = *granule;
}

const struct tracerd_mapping *objects_mapping(struct objects *objects, uint32_t space,
					      uint64_t address)
{
	const struct region *region = space_region_at(objects_space(objects, space), address);

	return region ? region->mapping : NULL;
}

const struct object *objects_get(const struct objects *objects, uint32_t index)
{
	return objects->all->pdata[index];
}
