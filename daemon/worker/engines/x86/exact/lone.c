#include "daemon/worker/engines/x86/exact/lone.h"

#include "daemon/worker/ptrace/state/mappings.h"

#include <string.h>

void lone_unref(struct lone *lone)
{
	g_rc_box_release(lone);
}

static DEFINE_PART(GHashTable, lones_of, space, address_table_new(g_rc_box_release),
		   g_hash_table_unref);

struct lone *lone_new(struct writer *writer, const struct x86_instruction *instruction,
		      uint32_t mapping, bool with_data)
{
	struct x86_plan plan;

	x86_plan_start(&plan, mapping);
	x86_plan_add(&plan, instruction);

	uint64_t path = writer_define_block(writer, &plan.block);
	uint64_t bare_word = writer_run_word(writer, path);

	if (with_data && instruction->operand_count &&
	    x86_plan_add_data(&plan, instruction, BLOCK_MAX_VALUES, &(struct x86_data){0}))
		path = writer_define_block(writer, &plan.block);

	size_t count = plan.block.instructions[0].values_end;
	struct lone *lone = g_rc_box_alloc0(sizeof(*lone) + count * sizeof(struct x86_value));

	lone->pc = instruction->pc;
	lone->path = path;
	lone->bare_word = bare_word;
	lone->mapping = mapping;
	lone->length = instruction->length;
	lone->branch = instruction->branch;
	lone->flags = instruction->flags;
	lone->special = instruction->special;
	lone->value_count = count;
	memcpy(lone->operands, plan.block.operands,
	       MIN(instruction->operand_count, G_N_ELEMENTS(lone->operands)) *
		       sizeof(*lone->operands));
	memcpy(lone->bytes, instruction->bytes, instruction->length);
	memcpy(lone->values, plan.values, count * sizeof(struct x86_value));
	return lone;
}

struct lone *lone_fetch(struct thread *thread, uint64_t pc)
{
	GHashTable *cache = lones_of(thread->space);
	const struct region *region = maps_find_code(thread, pc);
	struct lone *lone = g_hash_table_lookup(cache, &pc);
	struct x86_instruction instruction;
	uint8_t bytes[X86_MAX_LENGTH];

	if (!region)
		return NULL;

	size_t size = space_read(thread->space, pc, bytes, sizeof(bytes));

	if (!lone || lone->mapping != region->mapping.id || lone->length > size ||
	    memcmp(lone->bytes, bytes, lone->length) != 0) {
		if (x86_decode(bytes, size, pc, &instruction) != X86_DECODED)
			return NULL;
		lone = lone_new(thread->tracer->job->writer, &instruction, region->mapping.id,
				thread->tracer->job->request->values);
		g_hash_table_add(cache, lone);
	}
	return g_rc_box_acquire(lone);
}

bool lone_is_overwritten(const struct lone *lone, struct thread *thread)
{
	uint8_t bytes[X86_MAX_LENGTH];
	size_t size = space_read(thread->space, lone->pc, bytes, lone->length);

	return memcmp(lone->bytes, bytes, size) != 0;
}

bool thread_evaluate(struct thread *thread, const struct x86_value *sources, size_t count,
		     bool after, uint64_t *values)
{
	struct x86_state state = {.read = space_read_all, .context = thread->space};
	g_autofree uint8_t *xsave = NULL;

	x86_state_load(&state, &thread->regs);
	if (x86_values_need_xsave(sources, count)) {
		state.xsave = xsave = g_malloc(x86_xsave_size());
		state.xsave_size = x86_read_xsave(thread->tid, xsave);
	}
	return x86_plan_evaluate(sources, count, after, &state, values);
}
