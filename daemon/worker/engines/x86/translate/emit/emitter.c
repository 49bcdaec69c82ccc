#include "daemon/worker/engines/x86/translate/emit/emitter.h"

#include "daemon/worker/engines/x86/translate/emit/encoding.h"
#include "daemon/worker/engines/x86/translate/emit/hooks.h"
#include "daemon/worker/engines/x86/translate/emit/values.h"

#include <string.h>

static void move_cursor(struct assembler *a, enum x86_gpr to)
{
	enum x86_gpr from = a->state.cursor_in;

	asm_spill(a, to);
	asm_move(a, to, from);
	a->state.cursor_in = to;
	asm_unspill(a, from);
}

void emitter_borrow_registers(struct emitter *e, enum x86_gpr cursor, enum x86_gpr scratch)
{
	e->cursor = cursor;
	e->scratch = scratch;
	if (e->cursor != CURSOR)
		move_cursor(e->a, e->cursor);
	if (e->scratch != SCRATCH) {
		asm_spill(e->a, e->scratch);
		asm_unspill(e->a, SCRATCH);
	}
}

void emitter_return_registers(struct emitter *e)
{
	struct assembler *a = e->a;

	if (e->cursor != CURSOR)
		move_cursor(a, CURSOR);
	if (e->scratch == SCRATCH)
		return;
	asm_spill(a, SCRATCH);
	if (a->state.pc_in == e->scratch) {
		asm_move(a, SCRATCH, e->scratch);
		a->state.pc_in = SCRATCH;
	}
	asm_unspill(a, e->scratch);
}

bool emitter_has_usual_registers(const struct emitter *e)
{
	return e->cursor == CURSOR && e->scratch == SCRATCH;
}

void emitter_start_run(struct emitter *e, const struct plan *plan)
{
	e->plan = plan;
	e->first_path =
		plan->logs_runs ? writer_define_block(e->writer, &plan->scan->plan.block) : 0;
	e->done = e->committed = 0;
	e->advanced = 0;
	e->scratch_known = false;
	e->a->state.pc = plan->scan->order.pc;
	e->a->state.run = 0;
	e->a->state.advance = 0;
}

static const struct block_instruction *next_instruction(const struct emitter *e)
{
	return next_step(e)->instruction;
}

/* How far a run of this many instructions moves the cursor. */
static int32_t length_of(const struct emitter *e, unsigned instructions)
{
	return instructions ? e->plan->steps[instructions - 1].length : 0;
}

static uint64_t word_of(const struct emitter *e, unsigned instructions)
{
	if (!e->plan->logs_runs || !instructions)
		return 0;
	return run_word(e->first_path + instructions - 1,
			e->plan->steps[instructions - 1].values_end);
}

static void note_run(struct emitter *e, unsigned instructions)
{
	e->a->state.run = word_of(e, instructions);
	if (instructions && e->plan->steps[instructions - 1].has_mark)
		e->a->state.flags |= POINT_MARKED;
	e->a->state.advance = length_of(e, instructions) - e->advanced;
}

void emitter_advance(struct emitter *e, uint64_t pc)
{
	note_run(e, ++e->done);
	e->a->state.pc = pc;
}

void emit_commit(struct emitter *e, unsigned instructions)
{
	int32_t distance = length_of(e, instructions) - e->advanced;

	if (word_of(e, instructions))
		asm_store_constant(e->a, at_cursor(e, -e->advanced), word_of(e, instructions));
	if (distance)
		asm_lea(e->a, e->cursor, at_cursor(e, distance));
	e->advanced += distance;
	e->committed = instructions;
	note_run(e, e->done);
}

void emit_values(struct emitter *e, bool after)
{
	for (unsigned i = next_step(e)->first_value; i < next_step(e)->values_end; i++) {
		const struct x86_value *value = &e->plan->scan->plan.values[i];

		if (value->after == after && emit_value(e->a, value, at_value(e, i), e->scratch))
			e->scratch_known = false;
	}
}

static void store_call_mark(struct emitter *e, enum mark mark, int32_t at)
{
	asm_store_constant(e->a, at_cursor(e, at), mark_word(mark, CALL_MARK_WORDS - 1));
	asm_store(e->a, at_cursor(e, at + 2 * WORD), X86_RSP);
	if (e->plan->scan->order.calls_only && mark != MARK_RETURN)
		asm_store_constant(e->a, at_cursor(e, at + 3 * WORD),
				   mark == MARK_CALL ? call_key(next_instruction(e)) : 0);
}

/* It is all written before the branch has any effect, and counts from the moment that it has. */
void emit_branch_mark(struct emitter *e)
{
	const struct block_instruction *instruction = next_instruction(e);
	int32_t at = next_step(e)->mark_at - e->advanced;
	enum mark mark = next_step(e)->mark;

	if (!next_step(e)->has_mark)
		return;
	store_call_mark(e, mark, at);
	if (mark == MARK_CALL)
		asm_store_constant(e->a, at_cursor(e, at + WORD),
				   instruction->pc + instruction->length);
	else
		asm_store(e->a, at_cursor(e, at + WORD), e->scratch);
	if (mark == MARK_RETURN && e->plan->scan->order.hooks_returns)
		emit_hook_return(e, at);
}

void emit_function_mark(struct emitter *e)
{
	store_call_mark(e, MARK_FUNCTION, 0);
	asm_load(e->a, e->scratch, x86_based(X86_RSP, 0));
	asm_store(e->a, at_cursor(e, WORD), e->scratch);
	asm_lea(e->a, e->cursor, at_cursor(e, CALL_MARK_WORDS * WORD));
}

/* Returns the displacement from scratch that reaches the address. */
static int32_t point_scratch_near(struct emitter *e, uint64_t address)
{
	int64_t distance = (int64_t)(address - e->scratch_value);

	if (e->scratch_known && distance == (int32_t)distance)
		return (int32_t)distance;
	asm_constant(e->a, e->scratch, address);
	e->scratch_known = true;
	e->scratch_value = address;
	return 0;
}

static enum x86_gpr unused_low_register(const struct emitter *e, unsigned modrm)
{
	unsigned named = modrm >> 3 & 7;

	if (named != X86_RSI && e->cursor != X86_RSI)
		return X86_RSI;
	return named != X86_RDI && e->cursor != X86_RDI ? X86_RDI : X86_RBP;
}

/* Follows the copy of the next instruction. */
static void conclude(struct emitter *e)
{
	const struct step *step = next_step(e);

	if (step->values_end > step->first_value &&
	    e->plan->scan->plan.values[step->values_end - 1].after) {
		note_run(e, e->done + 1);
		e->a->state.pc = step->scanned->next_pc;
		e->a->state.flags |= POINT_HAS_RUN;
		emit_values(e, true);
		e->a->state.flags &= ~POINT_HAS_RUN;
	}
	emitter_advance(e, step->scanned->next_pc);
}

/* The cache is never within 2 GB of both the executable and its libraries. */
static void emit_rip_relative(struct emitter *e, unsigned displacement_at)
{
	const struct block_instruction *instruction = next_instruction(e);
	uint8_t bytes[X86_MAX_LENGTH + 1], modrm = instruction->bytes[displacement_at - 1];
	uint8_t rex = rex_of(instruction);
	int32_t displacement;

	memcpy(&displacement, instruction->bytes + displacement_at, sizeof(displacement));

	uint64_t address = instruction->pc + instruction->length + displacement;

	if (instruction->bytes[opcode_offset(instruction)] == 0x8d && rex & REX_W &&
	    !has_prefix(instruction, PREFIX_ADDRESS_SIZE)) {
		asm_constant(e->a, (modrm >> 3 & 7) | (rex & REX_R) << 1, address); /* for lea */
	} else if (e->scratch < X86_R8 || can_grow_by_rex(instruction, displacement_at)) {
		displacement = point_scratch_near(e, address);
		asm_bytes(e->a, bytes,
			  rebase(instruction, displacement_at, e->scratch, displacement, bytes));
	} else {
		enum x86_gpr base = unused_low_register(e, modrm);

		asm_spill(e->a, base);
		asm_constant(e->a, base, address);
		asm_bytes(e->a, bytes, rebase(instruction, displacement_at, base, 0, bytes));
		conclude(e);
		asm_unspill(e->a, base);
		return;
	}
	conclude(e);
}

void emit_plain(struct emitter *e)
{
	const struct block_instruction *instruction = next_instruction(e);
	const struct scanned *scanned = next_step(e)->scanned;
	struct assembler *a = e->a;

	if (scanned->rip_displacement_at) {
		emit_rip_relative(e, scanned->rip_displacement_at);
		return;
	}
	if (e->plan->logs_runs && x86_is_interruptible(instruction->flags))
		a->state.flags |= POINT_INTERRUPTIBLE;
	asm_bytes(a, instruction->bytes, instruction->length);
	a->state.flags &= ~POINT_INTERRUPTIBLE;
	conclude(e);
}

uint32_t emit_conditional(struct emitter *e)
{
	const struct block_instruction *instruction = next_instruction(e);
	const uint8_t *opcode = instruction->bytes + opcode_offset(instruction);
	uint64_t next_pc = instruction->pc + instruction->length;
	struct assembler *a = e->a;

	if ((opcode[0] & 0xf0) != 0xe0) {
		uint32_t site = asm_jump_if(
			a, (opcode[opcode[0] == 0x0f] & 0xf) ^ next_step(e)->is_inverted, 0);

		emitter_advance(e, next_step(e)->next_pc);
		return site;
	}
	/* loop and jrcxz reach only 127 bytes, so they go to a longer jump. */
	if (has_prefix(instruction, PREFIX_ADDRESS_SIZE))
		ASM(a, PREFIX_ADDRESS_SIZE);

	uint32_t taken = asm_short_jump(a, opcode[0], 0);

	emitter_advance(e, next_pc);

	uint32_t not_taken = asm_short_jump(a, OPCODE_JUMP_SHORT, 0);

	asm_land(a, taken);
	a->state.pc = instruction->target;

	uint32_t site = asm_jump(a, 0);

	asm_land(a, not_taken);
	a->state.pc = next_pc;
	return site;
}

/* One store, so that a fault or a signal finds the call either made or not begun. */
void emit_push_return_address(struct emitter *e, bool keep_scratch)
{
	const struct block_instruction *instruction = next_instruction(e);
	uint64_t address = instruction->pc + instruction->length;
	enum x86_gpr carrier = keep_scratch ? X86_RCX : e->scratch;

	if (address <= INT32_MAX) {
		ASM(e->a, 0x68, address, address >> 8, address >> 16, address >> 24);
		return;
	}
	if (keep_scratch) {
		asm_spill(e->a, carrier);
	} else {
		e->scratch_known = true;
		e->scratch_value = address;
	}
	asm_constant(e->a, carrier, address);
	if (carrier >= X86_R8)
		ASM(e->a, REX | REX_B, 0x50 | (carrier & 7));
	else
		ASM(e->a, 0x50 | carrier);
}

static void log_target(struct emitter *e)
{
	if (next_step(e)->scanned->data.method == X86_DATA_IN_TARGET)
		asm_store(e->a, at_value(e, next_operands(e)->data - 1), e->scratch);
}

static void emit_return(struct emitter *e)
{
	const struct block_instruction *instruction = next_instruction(e);
	const uint8_t *opcode = instruction->bytes + opcode_offset(instruction);
	int32_t released = opcode[0] == 0xc2 ? opcode[1] | opcode[2] << 8 : 0;

	asm_load(e->a, e->scratch, x86_based(X86_RSP, 0));
	if (e->plan->scan->order.calls_only) {
		emit_cancelling_return(e, WORD + released);
		return;
	}
	log_target(e);
	emit_branch_mark(e);
	asm_lea(e->a, X86_RSP, x86_based(X86_RSP, WORD + released));
}

static void load_branch_target(struct emitter *e)
{
	const struct block_instruction *instruction = next_instruction(e);
	uint8_t modrm = instruction->bytes[opcode_offset(instruction) + 1];
	struct x86_address pointer = next_step(e)->scanned->pointer;

	if (modrm >= 0xc0) {
		asm_move(e->a, e->scratch, (modrm & 7) | (rex_of(instruction) & REX_B) << 3);
		return;
	}
	if (x86_has_no_register(&pointer)) {
		pointer.displacement = point_scratch_near(e, pointer.displacement);
		pointer.base = e->scratch;
	}
	asm_load(e->a, e->scratch, pointer);
}

void emit_indirect_target(struct emitter *e)
{
	uint8_t branch = next_instruction(e)->branch;

	if (e->plan->scan->order.calls_only)
		asm_store_constant(e->a, at_slot(SLOT(last_branch)), e->a->at);
	if (branch == TRACERD_BRANCH_RETURN) {
		emit_return(e);
	} else {
		load_branch_target(e);
		log_target(e);
		emit_branch_mark(e);
	}
	if (branch == TRACERD_BRANCH_INDIRECT_CALL)
		emit_push_return_address(e, true);
	emitter_advance(e, 0);
	e->a->state.pc_in = e->scratch;
}
