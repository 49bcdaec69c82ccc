#include "client/model/findings/findings.h"

#include "client/model/events.h"
#include "client/model/findings/devices.h"

#include <inttypes.h>

/* Less is a buffer or a stack of its own, and more blocks than this show an allocator in use. */
#define LEAST_ARENA_BYTES (1 << 20)
#define MOST_STRAY_BLOCKS 8
/* Ids are dense, but for a damaged trace. */
#define MOST_STACKS (1 << 24)

/* Who makes the call at the top of a stack. */
enum caller {
	CALLER_UNKNOWN,
	CALLER_PROGRAM,
	CALLER_C_LIBRARY,
	/* When a thread ends, glibc frees the blocks in its cache again, and the cache itself. */
	CALLER_ALLOCATOR,
};

struct findings *findings_new(struct program *program)
{
	struct findings *findings = SCOPE_NEW(struct findings, 1);

	findings->program = program;
	findings->list = OWNED(json_array(), json_decref);
	findings->by_key = OWNED(json_object(), json_decref);
	findings->spaces = SCOPE_MAP();
	return findings;
}

bool findings_count_again(struct findings *findings, const char *key)
{
	json_t *count = json_object_get(json_object_get(findings->by_key, key), "count");

	if (count)
		json_integer_set(count, json_integer_value(count) + 1);
	return count;
}

void findings_add(struct findings *findings, uint32_t space, const char *key, json_t *finding)
{
	json_object_set_new(finding, "count", json_integer(1));
	json_array_append_new(findings->list, finding);
	g_hash_table_insert(findings->spaces, finding, KEY(space + 1));
	if (key)
		json_object_set(findings->by_key, key, finding);
	if (findings->announce)
		findings->announce(finding);
}

static enum caller find_caller(struct findings *findings, const struct heap *heap, uint64_t id)
{
	struct call_stack stack = program_stack(findings->program, id);
	uint64_t pc = stack.count ? stack_pc(stack, stack.count > 1) : 0;
	struct module *module = program_module_at(findings->program, heap->space, pc);

	if (stack.count > 1 && code_role_at(&findings->code_roles, module, pc) == CODE_ALLOCATOR)
		return CALLER_ALLOCATOR;
	return module_is_c_library(module) ? CALLER_C_LIBRARY : CALLER_PROGRAM;
}

static enum caller caller_of(struct findings *findings, const struct heap *heap, uint64_t id)
{
	uint8_t *caller = DENSE_AT(&findings->callers, uint8_t, id < MOST_STACKS ? id : 0);

	return *caller ?: (*caller = find_caller(findings, heap, id));
}

bool findings_miss_allocator(const struct findings *findings)
{
	return findings->mapped_bytes >= LEAST_ARENA_BYTES &&
	       findings->own_blocks <= MOST_STRAY_BLOCKS;
}

static void count_allocation(struct findings *findings, const struct heap *heap,
			     const uint64_t *fields)
{
	bool is_own = caller_of(findings, heap, fields[2]) != CALLER_C_LIBRARY;

	if (layer_of(fields[3]) == LAYER_MAPPINGS) {
		findings->mapped_bytes +=
			is_own && heap->is_complete && fields[4] & TRACERD_ALLOCATION_ANONYMOUS
				? fields[1]
				: 0;
	} else if (!(fields[4] & TRACERD_ALLOCATION_RESTORED)) {
		findings->allocations++;
		findings->own_blocks += is_own;
	}
}

static void report_free(struct findings *findings, const struct heap *heap,
			const struct tracerd_batch *batch, const uint64_t *fields, const char *kind,
			const struct heap_block *block)
{
	g_autofree char *key = g_strdup_printf("%s %" PRIu64, kind, fields[1]);

	if (findings_count_again(findings, key))
		return;

	json_t *finding = finding_new(kind, batch, fields[0]);

	json_object_set_new(finding, "family", family_to_json(findings->program, fields[2]));
	json_object_set_new(finding, "stack",
			    frames_of_stack(findings->program, heap->space, fields[1]));
	if (block)
		finding_set_block(finding, findings->program, heap, block, fields[0]);
	findings_add(findings, heap->space, key, finding);
}

/* A GPU's runtime judges its own calls, and has allocators that we do not follow. */
static bool is_of_gpu(const struct findings *findings, uint64_t family)
{
	g_autoptr(json_t) name = family_to_json(findings->program, family);

	return has_any_prefix(json_string_value(name),
			      (const char *[]){"cuda", "hip", "hsa_", NULL});
}

static bool families_match(const struct findings *findings, uint64_t made_by, uint64_t freed_by)
{
	return made_by == freed_by || made_by == TRACERD_FAMILY_ANY ||
	       freed_by == TRACERD_FAMILY_ANY ||
	       (is_of_gpu(findings, made_by) && is_of_gpu(findings, freed_by));
}

static void on_unknown_free(struct findings *findings, const struct heap *heap,
			    const struct tracerd_batch *batch, const uint64_t *fields)
{
	enum layer layer = layer_of(fields[2]);
	const struct blocks *others = &heap->layers[LAYER_STANDARD + LAYER_POOLS - layer];
	const struct heap_block *other = blocks_starting_at(others, fields[0]);
	const struct heap_block *around = blocks_holding(&heap->layers[layer], fields[0]);

	if (other && block_is_live(other))
		report_free(findings, heap, batch, fields, "mismatched-free", other);
	else if (around || (heap->is_complete && !is_of_gpu(findings, fields[2])))
		report_free(findings, heap, batch, fields, "invalid-free", around);
}

/* A pool may pass a block of malloc's on as it is, and still want it back itself. */
static const struct heap_block *as_handed_out(const struct heap *heap,
					      const struct heap_block *block)
{
	const struct blocks *pools = &heap->layers[LAYER_POOLS];
	const struct heap_block *inner =
		blocks_are_empty(pools) ? NULL : blocks_starting_at(pools, block->start);

	return inner && block_is_live(inner) && inner->life.size == block->life.size ? inner
										     : block;
}

static void check_free(struct findings *findings, const struct heap *heap,
		       const struct tracerd_batch *batch, const uint64_t *fields)
{
	const struct heap_block *block =
		blocks_starting_at(&heap->layers[layer_of(fields[2])], fields[0]);

	if (caller_of(findings, heap, fields[1]) == CALLER_ALLOCATOR) {
		findings->frees += block && block_is_live(block);
		return;
	}
	findings->frees++;
	if (!block || block_first_start(block) != block->start) {
		on_unknown_free(findings, heap, batch, fields);
	} else if (!block_is_live(block)) {
		report_free(findings, heap, batch, fields, "double-free", block);
	} else {
		block = as_handed_out(heap, block);
		if (!families_match(findings, block->life.family, fields[2]))
			report_free(findings, heap, batch, fields, "mismatched-free", block);
	}
}

static void on_crash(struct findings *findings, uint32_t space, const struct tracerd_event *event)
{
	g_autoptr(json_t) crash = json_loadb(event->data, event->data_size, 0, NULL);

	if (!json_is_object(crash))
		return;
	finding_explain_crash(crash, findings->program,
			      program_space(findings->program, space)->heap);
	findings_add(findings, space, NULL, json_incref(crash));
}

static void on_device_fault(struct findings *findings, const struct heap *heap,
			    const struct tracerd_batch *batch, uint64_t stack, uint64_t result)
{
	json_t *finding = finding_new("device-fault", batch, 0);

	json_object_del(finding, "address");
	json_set_count(finding, "error", result);
	json_object_set_new(finding, "stack",
			    frames_of_stack(findings->program, heap->space, stack));
	finding_set_launches(finding, findings->program, heap);
	findings_add(findings, heap->space, NULL, finding);
}

void findings_follow(struct findings *findings, const struct tracerd_batch *batch,
		     const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;
	struct heap *heap = program_space(findings->program, batch->space)->heap;
	uint64_t stack;

	if (record->kind == TRACERD_FREE && layer_of(fields[2]) != LAYER_MAPPINGS)
		check_free(findings, heap, batch, fields);
	else if (record->kind == TRACERD_ALLOCATE)
		count_allocation(findings, heap, fields);
	if (record->kind == TRACERD_CRASH)
		on_crash(findings, batch->space, record->event);
	else if (event_changes_program(record))
		program_follow(findings->program, batch, record);
	if (record->kind != TRACERD_FREE &&
	    (stack = devices_follow(findings->program, heap, batch, record)))
		on_device_fault(findings, heap, batch, stack, fields[0]);
}
