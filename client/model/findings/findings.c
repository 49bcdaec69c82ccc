#include "client/model/findings/findings.h"

#include "client/model/events.h"

#include <inttypes.h>

struct findings *findings_new(struct program *program)
{
	struct findings *findings = SCOPE_NEW(struct findings, 1);

	findings->program = program;
	findings->list = OWNED(json_array(), json_decref);
	findings->by_key = OWNED(json_object(), json_decref);
	return findings;
}

bool findings_count_again(struct findings *findings, const char *key)
{
	json_t *count = json_object_get(json_object_get(findings->by_key, key), "count");

	if (count)
		json_integer_set(count, json_integer_value(count) + 1);
	return count;
}

void findings_add(struct findings *findings, const char *key, json_t *finding)
{
	json_object_set_new(finding, "count", json_integer(1));
	json_array_append_new(findings->list, finding);
	if (key)
		json_object_set(findings->by_key, key, finding);
	if (findings->announce)
		findings->announce(finding);
}

/* When a thread ends, glibc frees the blocks in its cache a second time, and the cache itself. */
static bool is_allocators_own(struct findings *findings, const struct heap *heap, uint64_t id)
{
	struct call_stack stack = program_stack(findings->program, id);
	uint64_t caller = stack.count > 1 ? stack_pc(stack, 1) : 0;
	struct module *module = program_module_at(findings->program, heap->space, caller);

	return code_role_at(&findings->code_roles, module, caller) == CODE_ALLOCATOR;
}

static void report_free(struct findings *findings, const struct heap *heap,
			const struct tracerd_batch *batch, const uint64_t *fields, const char *kind,
			const struct heap_block *block)
{
	g_autofree char *key = g_strdup_printf("%s %" PRIu64, kind, fields[1]);

	if (is_allocators_own(findings, heap, fields[1]) || findings_count_again(findings, key))
		return;

	json_t *finding = finding_new(kind, batch, fields[0]);

	json_object_set_new(finding, "family", family_to_json(findings->program, fields[2]));
	json_object_set_new(finding, "stack",
			    frames_of_stack(findings->program, heap->space, fields[1]));
	if (block)
		finding_set_block(finding, findings->program, heap, block, fields[0]);
	findings_add(findings, key, finding);
}

static bool families_match(uint64_t made_by, uint64_t freed_by)
{
	return made_by == freed_by || made_by == TRACERD_FAMILY_ANY ||
	       freed_by == TRACERD_FAMILY_ANY;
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
	else if (around || heap->is_complete)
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

	if (!block) {
		on_unknown_free(findings, heap, batch, fields);
	} else if (!block_is_live(block)) {
		report_free(findings, heap, batch, fields, "double-free", block);
	} else {
		block = as_handed_out(heap, block);
		if (!families_match(block->life.family, fields[2]))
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
	findings_add(findings, NULL, json_incref(crash));
}

void findings_follow(struct findings *findings, const struct tracerd_batch *batch,
		     const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;

	if (record->kind == TRACERD_FREE && layer_of(fields[2]) != LAYER_MAPPINGS)
		check_free(findings, program_space(findings->program, batch->space)->heap, batch,
			   fields);
	if (record->kind == TRACERD_CRASH)
		on_crash(findings, batch->space, record->event);
	else if (event_changes_program(record))
		program_follow(findings->program, batch, record);
}
