#include "client/model/findings/devices.h"

#include "client/symbols/hooks/hooks.h"

/* tgt_map_type in LLVM's omptarget.h. */
#define MAP_DELETE 0x8
#define MAP_POINTER_AND_OBJECT 0x10
#define MAP_PRIVATE_COPY 0x80
#define MAP_LITERAL 0x100
#define MAP_MEMBER_OF UINT64_C(0xffff000000000000)

/* Of CUDA and HIP alike: an illegal address, and a kernel's other traps. */
#define ERROR_ILLEGAL_ADDRESS 700
#define ERROR_ASSERT 710
#define FIRST_TRAP 714
#define LAST_TRAP 719

struct map {
	uint64_t host, size, type;
	const char *expression;
	bool is_new;
};

/* A thread's outermost call. */
struct offload_call {
	uint64_t thread;
	bool is_open;
	enum tracerd_offload_action action;
	struct heap_call call;
	const char *name;
	GArray *maps;
	GArray *allocated; /* the starts of the blocks that have a new map's size */
};

static struct devices *devices_of(struct heap *heap)
{
	if (!heap->devices) {
		heap->devices = SCOPE_NEW(struct devices, 1);
		heap->devices->blocks = address_tree_new(g_free);
		heap->devices->present = address_tree_new(NULL);
		heap->devices->kernels = SCOPE_MAP();
	}
	return heap->devices;
}

static struct offload_call *call_of(struct devices *devices, uint32_t thread)
{
	struct offload_call *call =
		TABLE_ROW(&devices->calls, &(struct offload_call){.thread = thread}, is_open);

	call->maps = call->maps ?: SCOPE_ARRAY(struct map);
	call->allocated = call->allocated ?: SCOPE_ARRAY(uint64_t);
	return call;
}

static const struct heap_block *heap_block_of(const struct heap *heap,
					      const struct device_block *device)
{
	for (enum layer layer = LAYER_POOLS; device && layer > LAYER_MAPPINGS; layer--) {
		const struct heap_block *block =
			blocks_starting_at(&heap->layers[layer], device->start);

		if (block &&
		    !memcmp(&block->life.allocated, &device->allocated, sizeof(device->allocated)))
			return block;
	}
	return NULL;
}

const struct device_block *devices_block(const struct heap *heap, const struct heap_block *block)
{
	const struct device_block *device =
		heap->devices ? g_tree_lookup(heap->devices->blocks, KEY(block_first_start(block)))
			      : NULL;

	return device && !memcmp(&block->life.allocated, &device->allocated,
				 sizeof(device->allocated))
		       ? device
		       : NULL;
}

const struct heap_block *devices_nearest(const struct heap *heap, uint64_t address)
{
	struct neighbours near = heap->devices ? neighbours_of(heap->devices->blocks, address)
					       : (struct neighbours){0};
	const struct heap_block *below = NULL, *above = NULL;

	for (; near.before && !below; near.before = g_tree_node_previous(near.before))
		below = heap_block_of(heap, value_of(near.before));
	for (; near.after && !above; near.after = g_tree_node_next(near.after))
		above = heap_block_of(heap, value_of(near.after));
	return !above || (below &&
			  address - MIN(address, block_end(below)) < above->start - address)
		       ? below
		       : above;
}

bool is_runtimes_block(struct program *program, const struct heap *heap,
		       const struct heap_block *block)
{
	struct call_stack stack = program_stack(program, block->life.allocated.stack);

	return stack.count > 1 &&
	       g_str_has_prefix(
		       module_name(program_module_at(program, heap->space, stack_pc(stack, 1))),
		       "libomptarget");
}

static void forget_host(struct devices *devices, struct device_block *block)
{
	if (block && g_tree_lookup(devices->present, KEY(block->host)) == block)
		g_tree_remove(devices->present, KEY(block->host));
}

static void add_block(struct devices *devices, const struct heap_block *block)
{
	const struct device_block device = {block->start, block->life.size,
					    .allocated = block->life.allocated};

	forget_host(devices, g_tree_lookup(devices->blocks, KEY(block->start)));
	g_tree_insert(devices->blocks, KEY(block->start), g_memdup2(&device, sizeof(device)));
}

/* map may be NULL. */
static void set_host(struct devices *devices, struct device_block *block, const struct map *map)
{
	forget_host(devices, block);
	block->host = map ? map->host : 0;
	block->expression = map ? map->expression : NULL;
	block->unmapped.tid = 0;
	block->references = 1;
	if (map && !(map->type & MAP_PRIVATE_COPY))
		g_tree_insert(devices->present, KEY(map->host), block);
}

static struct device_block *present_at(const struct devices *devices, uint64_t host)
{
	struct device_block *block = value_of(neighbours_of(devices->present, host).before);

	return block && host - block->host < block->size ? block : NULL;
}

/* The runtime keeps small blocks for the next map of their size. Of several, any may be taken. */
static void take_spare(const struct heap *heap, const struct map *map)
{
	struct device_block *spare = NULL;
	unsigned count = 0;

	for (GTreeNode *node = g_tree_node_first(heap->devices->blocks); node;
	     node = g_tree_node_next(node)) {
		struct device_block *block = value_of(node);
		const struct heap_block *own = block->size == map->size && !block->references
						       ? heap_block_of(heap, block)
						       : NULL;

		if (own && block_is_live(own)) {
			count++;
			spare = block;
			*block = (struct device_block){block->start, block->size,
						       .allocated = block->allocated};
		}
	}
	if (count == 1)
		set_host(heap->devices, spare, map);
}

static void release_maps(struct devices *devices, const struct offload_call *call)
{
	FOR_EACH (const struct map, map, call->maps) {
		struct device_block *block =
			map->type & MAP_PRIVATE_COPY ? NULL : present_at(devices, map->host);

		if (!block || (--block->references && !(map->type & MAP_DELETE)))
			continue;
		forget_host(devices, block);
		block->references = 0;
		block->unmapped = call->call;
	}
}

/* A member lies in its structure's block. */
static void read_maps(struct program *program, const json_t *details, GArray *maps)
{
	FOR_EACH_JSON (row, json_at(details, "maps")) {
		const char *expression = json_string_value(json_array_get(row, 3));
		struct map map = {json_integer_value(json_array_get(row, 0)),
				  json_integer_value(json_array_get(row, 1)),
				  json_integer_value(json_array_get(row, 2)),
				  .expression = expression && *expression
							? program_string(program, "%s", expression)
							: NULL};

		if (map.size && !(map.type & MAP_LITERAL) &&
		    (!(map.type & MAP_MEMBER_OF) || map.type & MAP_POINTER_AND_OBJECT))
			g_array_append_val(maps, map);
	}
}

static void acquire_maps(const struct heap *heap, GArray *maps)
{
	FOR_EACH (struct map, map, maps) {
		struct device_block *block =
			map->type & MAP_PRIVATE_COPY ? NULL : present_at(heap->devices, map->host);

		map->is_new = !block;
		if (block)
			block->references++;
		else
			take_spare(heap, map);
	}
}

/* Each kind of program has a symbol for a kernel on the host: a stub, a handle or an id. */
static const char *kernel_name(struct program *program, const struct heap *heap, uint64_t subject)
{
	const char *name = g_hash_table_lookup(heap->devices->kernels, KEY(subject));
	const GPtrArray *code = program_space(program, heap->space)->code;
	struct symbol symbol;

	for (unsigned i = code->len; !name && subject && i--;) {
		struct module *module = program_module(program, code->pdata[i]);

		if (module && subject >= module_start(module) && subject < module_end(module) &&
		    (module_variable_at(module, subject, &symbol) ||
		     module_function_at(module, subject, &symbol))) {
			const char *first = symbol.name + (*symbol.name == '.');
			int length = (int)((strstr(first, ".region_id") ?: first + strlen(first)) -
					   first);

			name = program_string(program, "%.*s", length, first);
			g_hash_table_insert(heap->devices->kernels, KEY(subject), (void *)name);
		}
	}
	return name;
}

/* It tells the host of a block that has none from a map, if the other side is no device's. */
static void note_copy(const struct heap *heap, uint64_t one, uint64_t other)
{
	const struct heap_block *block = blocks_holding(&heap->layers[LAYER_POOLS], one);
	const struct heap_block *peer = blocks_holding(&heap->layers[LAYER_POOLS], other);
	struct device_block *device =
		block ? (struct device_block *)devices_block(heap, block) : NULL;

	if (device && !device->references && block_is_live(block) &&
	    (one == block->start || !device->host) && !(peer && devices_block(heap, peer)))
		device->host = other - (one - block->start);
}

static void on_call(struct program *program, struct heap *heap, const struct tracerd_batch *batch,
		    const struct tracerd_event *event)
{
	struct devices *devices = devices_of(heap);
	struct offload_call *call = call_of(devices, batch->thread);
	const uint64_t *fields = event->fields;
	g_autoptr(json_t) details =
		event->data_size ? json_loadb(event->data, event->data_size, 0, NULL) : NULL;

	if (fields[0] == TRACERD_OFFLOAD_COPY) {
		note_copy(heap, fields[3], fields[4]);
		note_copy(heap, fields[4], fields[3]);
	}
	if (fields[5])
		return;
	call->is_open = true;
	call->action = fields[0];
	call->call = call_by(batch, fields[1]);
	call->name = json_at(details, "name")
			     ? program_string(program, "%s", json_text_at(details, "name"))
			     : kernel_name(program, heap,
					   call->action == TRACERD_OFFLOAD_COPY ? 0 : fields[3]);
	call->maps->len = call->allocated->len = 0;
	read_maps(program, details, call->maps);
	if (call->action == TRACERD_OFFLOAD_UNMAP)
		release_maps(devices, call);
	else
		acquire_maps(heap, call->maps);
	if (call->action == TRACERD_OFFLOAD_LAUNCH)
		devices->launches[devices->launch_count++ % KEPT_LAUNCHES] =
			(struct launch){call->call, fields[3], call->name};
}

/* The runtime maps in order, after any set-up of its own, so the last blocks of a size are theirs.
 */
static void match_maps(struct devices *devices, const struct offload_call *call, uint64_t size)
{
	g_autoptr(GPtrArray) blocks = g_ptr_array_new();
	g_autoptr(GPtrArray) maps = g_ptr_array_new();

	FOR_EACH (const uint64_t, start, call->allocated) {
		struct device_block *block = g_tree_lookup(devices->blocks, KEY(*start));

		if (block->size == size && !g_ptr_array_find(blocks, block, NULL))
			g_ptr_array_add(blocks, block);
	}
	FOR_EACH (struct map, map, call->maps) {
		const struct device_block *spare = present_at(devices, map->host);

		if (map->is_new && map->size == size &&
		    (!spare || g_ptr_array_find(blocks, spare, NULL)))
			g_ptr_array_add(maps, map);
	}
	for (unsigned i = 0, extra = blocks->len - MIN(maps->len, blocks->len); i < blocks->len;
	     i++)
		set_host(devices, blocks->pdata[i], i < extra ? NULL : maps->pdata[i - extra]);
}

static bool is_wanted_size(const struct offload_call *call, uint64_t size)
{
	FOR_EACH (const struct map, map, call->maps)
		if (call->is_open && map->is_new && map->size == size)
			return true;
	return false;
}

static void on_allocate(struct program *program, struct heap *heap, uint32_t thread,
			const uint64_t *fields)
{
	enum layer layer = layer_of(fields[3]);
	const struct heap_block *block = blocks_starting_at(&heap->layers[layer], fields[0]);
	const json_t *pool = json_array_get(json_at(program->header, "pools"),
					    fields[3] - TRACERD_FAMILY_FIRST_POOL);
	bool is_on_device = json_is_string(pool) && pool_is_on_device(json_string_value(pool));

	if (!block || (!is_on_device && !heap->devices))
		return;

	struct offload_call *call = call_of(devices_of(heap), thread);
	bool is_for_map = is_wanted_size(call, fields[1]) &&
			  (is_on_device || (fields[3] == TRACERD_FAMILY_MALLOC &&
					    is_runtimes_block(program, heap, block)));

	if (is_on_device || is_for_map)
		add_block(heap->devices, block);
	if (!is_for_map)
		return;
	g_array_append_val(call->allocated, block->start);
	match_maps(heap->devices, call, fields[1]);
}

/* OpenMP's entry points have no result, or one of their own. */
static bool tells_of_fault(struct program *program, const struct heap *heap,
			   const struct offload_call *call, uint64_t result)
{
	struct call_stack stack = program_stack(program, call->call.stack);
	struct symbol function;

	return (result == ERROR_ILLEGAL_ADDRESS || result == ERROR_ASSERT ||
		(result >= FIRST_TRAP && result <= LAST_TRAP)) &&
	       stack.count &&
	       module_function_at(program_module_at(program, heap->space, stack.pcs[0]),
				  stack.pcs[0], &function) &&
	       !has_any_prefix(function.name, (const char *[]){"__tgt_", "GOMP_", NULL});
}

static uint64_t on_return(struct program *program, struct heap *heap, uint32_t thread,
			  uint64_t result)
{
	struct devices *devices = devices_of(heap);
	struct offload_call *call = call_of(devices, thread);

	if (!call->is_open)
		return 0;
	call->is_open = false;
	if (call->action == TRACERD_OFFLOAD_LAUNCH)
		release_maps(devices, call);
	if (call->action == TRACERD_OFFLOAD_LOOK_UP && result)
		g_hash_table_insert(devices->kernels, KEY(result), (void *)call->name);
	/* Every later call gives the same error. */
	if (devices->has_failed || !tells_of_fault(program, heap, call, result))
		return 0;
	devices->has_failed = true;
	return call->call.stack;
}

uint64_t devices_follow(struct program *program, struct heap *heap,
			const struct tracerd_batch *batch, const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;

	if (record->kind == TRACERD_OFFLOAD_CALL)
		on_call(program, heap, batch, record->event);
	else if (record->kind == TRACERD_OFFLOAD_RETURN)
		return on_return(program, heap, batch->thread, fields[0]);
	else if (record->kind == TRACERD_ALLOCATE &&
		 (heap->devices || fields[3] >= TRACERD_FAMILY_FIRST_POOL))
		on_allocate(program, heap, batch->thread, fields);
	return 0;
}
