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

static json_t *describe_call(struct program *program, const struct heap *heap,
			     const struct heap_call *call)
{
	if (!call->tid)
		return NULL;
	return json_pack("{sIsIso}", "tid", (json_int_t)call->tid, "time_ns",
			 (json_int_t)call->time, "stack",
			 frames_of_stack(program, heap->space, call->stack));
}

static json_t *describe_life(struct program *program, const struct heap *heap,
			     const struct life *life)
{
	return json_pack("{sIsoso*so*}", "size", (json_int_t)life->size, "family",
			 family_to_json(program, life->family), "allocated",
			 describe_call(program, heap, &life->allocated), "freed",
			 describe_call(program, heap, &life->freed));
}

/* As in memcheck: the first byte past the end is 0 after, the last before the start 1 before. */
static uint64_t distance(const struct heap_block *block, uint64_t address)
{
	if (address < block->start)
		return block->start - address;
	return address - MIN(address, block_end(block));
}

void finding_set_block(json_t *finding, struct program *program, const struct heap *heap,
		       const struct heap_block *block, uint64_t address)
{
	json_t *json = describe_life(program, heap, &block->life), *earlier = json_array();
	bool is_inside = address == block->start || address - block->start < block->life.size;
	const struct life *life;

	for (unsigned i = 0; (life = block_earlier(block, i)); i++)
		json_array_append_new(earlier, describe_life(program, heap, life));
	json_object_update_new(json, json_pack("{soso}", "address", json_address(block->start),
					       "earlier", earlier));
	json_object_update_new(finding,
			       json_pack("{sssIso}", "relation",
					 is_inside		  ? "inside"
					 : address < block->start ? "before"
								  : "after",
					 "distance",
					 (json_int_t)(is_inside ? address - block->start
								: distance(block, address)),
					 "block", json));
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

	if (block && distance(block, address) < CLOSE_BYTES)
		return block;
	if (mapping || !is_unmapped)
		return mapping;
	block = nearest_in(heap, LAYER_MAPPINGS, block, address);
	return block && distance(block, address) < FARTHEST_BYTES ? block : NULL;
}

void finding_explain_crash(json_t *crash, struct program *program, const struct heap *heap)
{
	static const char *const unrelated[] = {"", "null", "stack-overflow", "non-canonical",
						NULL};
	const char *cause = json_text_at(crash, "cause");
	uint64_t address = json_count_at(crash, "address");

	if (g_strv_contains(unrelated, cause) || json_object_get(crash, "variable"))
		return;

	const struct heap_block *block = block_behind_fault(
		heap, address, g_str_equal(cause, "unmapped") || g_str_equal(cause, "no-access"));

	if (block)
		finding_set_block(crash, program, heap, block, address);
}
