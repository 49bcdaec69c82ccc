#include "client/model/findings/devices.h"
#include "client/model/findings/findings.h"

#include <inttypes.h>

/* A fault this near a block is surely about it; past the farthest, surely not. */
#define CLOSE_BYTES 4096
#define FARTHEST_BYTES (UINT64_C(512) << 20)

void frames_append(json_t *frames, struct module *module, uint64_t pc)
{
	const struct code_location *location = module_locate(module, pc);

	for (size_t i = 0; i < location->count; i++) {
		const struct source_frame *source = &location->frames[i];
		json_t *frame = json_pack("{so}", "pc", json_address(pc));

		if (source->function)
			json_object_set_new(frame, "function", json_text(source->function));
		if (source->file)
			json_object_update_new(frame,
					       json_pack("{sosI}", "file", json_text(source->file),
							 "line", (json_int_t)source->line));
		if (module)
			json_object_update_new(
				frame, json_pack("{soso}", "module", json_text(module_name(module)),
						 "offset", json_address(pc - module_bias(module))));
		json_array_append_new(frames, frame);
	}
}

json_t *frames_of_stack(struct program *program, uint32_t space, uint64_t id)
{
	struct call_stack stack = program_stack(program, id);
	json_t *frames = json_array();

	for (size_t i = 0; i < stack.count; i++)
		frames_append(frames, program_module_at(program, space, stack_pc(stack, i)),
			      stack_pc(stack, i));
	return frames;
}

json_t *frames_of_trail(struct program *program, const struct call_trail *trail)
{
	json_t *frames = json_array();

	frames_append(frames, program_module(program, trail->mapping), trail->pc);
	FOR_EACH_IN_LIST(const struct tracerd_instruction, call, trail->calls, trail->count)
	frames_append(frames, program_module(program, call->mapping), call->pc);
	return frames;
}

json_t *family_to_json(const struct program *program, uint64_t family)
{
	static const char *const names[] = {"malloc",	     "new",  "new[]",
					    "malloc or new", "mmap", "brk"};
	json_t *pool = json_array_get(json_object_get(program->header, "pools"),
				      family - TRACERD_FAMILY_FIRST_POOL);

	if (family < G_N_ELEMENTS(names))
		return json_string(names[family]);
	return json_is_string(pool) ? json_incref(pool)
				    : json_sprintf("allocator %" PRIu64, family);
}

json_t *finding_new(const char *kind, const struct tracerd_batch *batch, uint64_t address)
{
	return json_pack("{sssIsIsIso}", "kind", kind, "pid", (json_int_t)batch->pid, "tid",
			 (json_int_t)batch->tid, "time_ns", (json_int_t)batch->time, "address",
			 json_address(address));
}

json_t *call_to_json(struct program *program, uint32_t space, const struct heap_call *call)
{
	if (!call->tid)
		return NULL;
	return json_pack("{sIsIso}", "tid", (json_int_t)call->tid, "time_ns",
			 (json_int_t)call->time, "stack",
			 frames_of_stack(program, space, call->stack));
}

static json_t *describe_life(struct program *program, const struct heap *heap,
			     const struct life *life)
{
	return json_pack("{sIsoso*so*}", "size", (json_int_t)life_first_size(life), "family",
			 family_to_json(program, life->family), "allocated",
			 call_to_json(program, heap->space, &life->allocated), "freed",
			 call_to_json(program, heap->space, &life->freed));
}

/* As in memcheck: the first byte past the end is 0 after, the last before the start 1 before. */
static uint64_t distance(const struct heap_block *block, uint64_t address)
{
	if (address < block->start)
		return block->start - address;
	return address - MIN(address, block_end(block));
}

static char *global_at_address(struct program *program, uint32_t space, uint64_t address)
{
	FOR_EACH_POINTER (const struct tracerd_mapping, mapping,
			  program_space(program, space)->code) {
		struct module *module = program_module(program, mapping);

		if (module && address >= module_start(module) && address < module_end(module))
			return module_field_at(module, address);
	}
	return NULL;
}

/* The host's block may have been freed since, and its place be another's. */
static json_t *describe_device(struct program *program, const struct heap *heap,
			       const struct device_block *device)
{
	const struct heap_block *host =
		device->host ? blocks_holding(&heap->layers[LAYER_STANDARD], device->host) : NULL;
	g_autofree char *variable = global_at_address(program, heap->space, device->host);
	bool is_older = host && (host->life.allocated.time <= device->allocated.time ||
				 block_is_live(host) == !!device->references);

	return json_pack(
		"{so*ss*so*so*so*}", "host_address",
		device->host ? json_address(device->host) : NULL, "expression", device->expression,
		"host_variable", variable ? json_text(variable) : NULL, "host_allocated",
		is_older ? call_to_json(program, heap->space, &host->life.allocated) : NULL,
		"unmapped", call_to_json(program, heap->space, &device->unmapped));
}

void finding_set_launches(json_t *finding, struct program *program, const struct heap *heap)
{
	const struct devices *devices = heap->devices;

	if (!devices || !devices->launch_count)
		return;

	json_t *launches = json_array();

	for (uint64_t i = 1; i <= MIN(devices->launch_count, KEPT_LAUNCHES); i++) {
		const struct launch *launch =
			&devices->launches[(devices->launch_count - i) % KEPT_LAUNCHES];
		json_t *json = call_to_json(program, heap->space, &launch->call);

		json_object_set_new(json, "kernel",
				    launch->name ? json_string(launch->name)
						 : json_address(launch->subject));
		json_array_append_new(launches, json);
	}
	json_object_set_new(finding, "launches", launches);
}

void finding_set_block(json_t *finding, struct program *program, const struct heap *heap,
		       const struct heap_block *block, uint64_t address)
{
	json_t *json = describe_life(program, heap, &block->life), *earlier = json_array();
	const struct heap_block whole = {block_first_start(block),
					 .life.size = life_first_size(&block->life)};
	const struct device_block *device = devices_block(heap, block);
	bool is_inside = address == whole.start || address - whole.start < whole.life.size;
	const struct life *life;

	for (unsigned i = 0; (life = block_earlier(block, i)); i++)
		json_array_append_new(earlier, describe_life(program, heap, life));
	json_object_update_new(json,
			       json_pack("{sososo*}", "address", json_address(whole.start),
					 "earlier", earlier, "device",
					 device ? describe_device(program, heap, device) : NULL));
	json_object_update_new(finding,
			       json_pack("{sssIso}", "relation",
					 is_inside		 ? "inside"
					 : address < whole.start ? "before"
								 : "after",
					 "distance",
					 (json_int_t)(is_inside ? address - whole.start
								: distance(&whole, address)),
					 "block", json));
	if (device)
		finding_set_launches(finding, program, heap);
}

static const struct heap_block *nearer(const struct heap_block *best,
				       const struct heap_block *other, uint64_t address)
{
	return other && (!best || distance(other, address) < distance(best, address)) ? other
										      : best;
}

static const struct heap_block *nearest_in(const struct heap *heap, enum layer layer,
					   const struct heap_block *best, uint64_t address)
{
	struct near_blocks near = blocks_near(&heap->layers[layer], address);

	return blocks_holding(&heap->layers[layer], address) && !(best && !distance(best, address))
		       ? near.below
		       : nearer(nearer(best, near.below, address), near.above, address);
}

static const struct heap_block *block_behind_fault(const struct heap *heap, uint64_t address,
						   bool is_unmapped)
{
	const struct heap_block *block = nearest_in(
		heap, LAYER_STANDARD, nearest_in(heap, LAYER_POOLS, NULL, address), address);
	const struct heap_block *mapping = blocks_holding(&heap->layers[LAYER_MAPPINGS], address);
	const struct heap_block *device = devices_nearest(heap, address);

	if (device &&
	    (!distance(device, address) || !block ||
	     distance(device, address) <= distance(block, address)) &&
	    distance(device, address) < FARTHEST_BYTES && is_unmapped)
		return device;
	if (block && distance(block, address) < CLOSE_BYTES)
		return block;
	if (mapping || !is_unmapped)
		return mapping;
	block = nearest_in(heap, LAYER_MAPPINGS, block, address);
	return block && distance(block, address) < FARTHEST_BYTES ? block : NULL;
}

void finding_find_block(json_t *finding, struct program *program, const struct heap *heap,
			uint64_t address, bool is_unmapped)
{
	const struct heap_block *block = block_behind_fault(heap, address, is_unmapped);

	if (block)
		finding_set_block(finding, program, heap, block, address);
}

void finding_explain_crash(json_t *crash, struct program *program, const struct heap *heap)
{
	static const char *const unrelated[] = {"", "null", "stack-overflow", "non-canonical",
						NULL};
	const char *cause = json_text_at(crash, "cause");
	uint64_t address = json_count_at(crash, "address");
	bool is_unmapped = g_str_equal(cause, "unmapped") || g_str_equal(cause, "no-access");

	finding_set_launches(crash, program, heap);
	if (g_strv_contains(unrelated, cause) || json_object_get(crash, "variable"))
		return;
	finding_find_block(crash, program, heap, address, is_unmapped);
	if (is_unmapped && json_at(crash, "block.device") && !json_at(crash, "block.freed") &&
	    g_str_equal(json_text_at(crash, "relation"), "inside"))
		json_object_set_new(crash, "cause", json_string("device-memory"));
}
