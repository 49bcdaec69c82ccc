#include "daemon/worker/engines/x86/translate/emit/data.h"

#include "daemon/worker/engines/x86/translate/emit/values.h"

#include <string.h>

#define BIT(gpr) (1U << (gpr))
#define FOR_EACH_GPR(gpr, set)                                     \
	for (enum x86_gpr gpr = 0; (gpr) < X86_GPR_COUNT; (gpr)++) \
		if ((set)&BIT(gpr))
#define CONDITION_EQUAL 4
#define OPCODE_LODS 0xac
#define OPCODE_STOS 0xaa

static struct x86_address at_stage(unsigned offset)
{
	return at_slot(SLOT(stage) + (int32_t)offset);
}

/* Up to 8 bytes, with zeros above them. */
static void load_sized(struct assembler *a, enum x86_gpr to, struct x86_address from, unsigned size)
{
	asm_with_memory(a, size >= WORD,
			size == 1   ? 0x0fb6
			: size == 2 ? 0x0fb7
				    : 0x8b,
			to, from, NULL, 0);
}

/* For an opcode that is one less for bytes. The register is one of the first four. */
static void emit_sized(struct assembler *a, unsigned opcode, enum x86_gpr reg,
		       struct x86_address memory, unsigned size)
{
	if (size == 2)
		ASM(a, 0x66);
	asm_with_memory(a, size == WORD, opcode - (size == 1), reg, memory, NULL, 0);
}

static void run_on_stage(struct emitter *e)
{
	struct x86_data data = next_step(e)->scanned->data;

	memcpy(data.bytes + data.displacement_at, &(int32_t){SLOT(stage)}, sizeof(int32_t));
	asm_bytes(e->a, data.bytes, data.length);
}

static void log_stage(struct emitter *e, const struct block_operand *operand, unsigned offset)
{
	for (unsigned i = 0; i < operand_data_words(operand); i++) {
		load_sized(e->a, e->scratch, at_stage(offset + i * WORD),
			   operand_data_size(operand) - i * WORD);
		asm_store(e->a, at_value(e, operand->data - 1 + i), e->scratch);
	}
}

/* The stage is always aligned, so another instruction must fault in its place. */
static void test_alignment(struct emitter *e)
{
	struct x86_address probe = at_stage(0);

	probe.base = e->scratch;
	emit_address(e->a, next_step(e)->scanned->pointer, e->scratch);
	asm_with_register(e->a, true, 0x0fb6, e->scratch, e->scratch); /* movzx */
	asm_with_memory(e->a, false, 0x0f29, 0, probe, NULL, 0);       /* movaps */
}

static void save_flags(struct assembler *a, int32_t slot)
{
	ASM(a, 0x9f);		  /* lahf */
	ASM(a, 0x0f, 0x90, 0xc0); /* seto al */
	asm_store(a, at_slot(slot), X86_RAX);
}

static void load_state(struct assembler *a, int32_t flags_slot, int32_t gprs_slot, unsigned gprs)
{
	asm_load(a, X86_RAX, at_slot(flags_slot));
	ASM(a, 0x04, 0x7f); /* add al, 127: overflows if seto gave 1 */
	ASM(a, 0x9e);	    /* sahf */
	FOR_EACH_GPR(gpr, gprs)
	asm_load(a, gpr, at_slot(gprs_slot + WORD * (int32_t)gpr));
}

/* Frees the flags and these registers, rax among them, and leaves the address in scratch. */
static void take_over(struct emitter *e, unsigned gprs)
{
	emit_address(e->a, next_step(e)->scanned->pointer, e->scratch);
	FOR_EACH_GPR(gpr, gprs)
	asm_spill(e->a, gpr);
	save_flags(e->a, SLOT(flags));
	e->a->state.flags |= POINT_FLAGS_IN_SLOT;
}

static void hand_back(struct assembler *a, unsigned gprs)
{
	a->state.flags &= ~POINT_FLAGS_IN_SLOT;
	a->state.spilled &= ~gprs;
}

/* Element by element, as one that the mask leaves out may lie in a page that is not there. */
static void stage_active_elements(struct emitter *e, const struct block_operand *operand)
{
	const unsigned gprs = BIT(X86_RAX) | BIT(X86_RCX) | BIT(X86_RDX);
	struct x86_address from = x86_indexed(e->scratch, X86_RCX, 0), to = at_stage(0);
	struct assembler *a = e->a;

	to.index = X86_RCX;
	to.scale = from.scale = operand->size;
	take_over(e, gprs);
	for (unsigned i = 0; i < operand_data_words(operand); i++)
		asm_store_constant(a, at_stage(i * WORD), 0);
	asm_constant(a, X86_RDX, UINT64_MAX >> (64 - operand->lanes));
	asm_with_memory(a, true, 0x23, X86_RDX, at_value(e, operand->extra), NULL, 0); /* and */
	if (operand->shape == SHAPE_PACKED)
		ASM(a, 0xc4, 0xe2, 0xea, 0xf5, 0xd2); /* pext rdx, rdx, rdx */

	uint32_t again = a->at;

	asm_with_register(a, true, 0x0fbc, X86_RCX, X86_RDX); /* bsf */

	uint32_t done = asm_short_jump(a, 0x70 | CONDITION_EQUAL, 0);

	asm_with_register(a, true, 0x0fb3, X86_RCX, X86_RDX); /* btr */
	ASM(a, 0x83, 0xe1, operand->elements - 1);	      /* and ecx: lanes may share one */
	load_sized(a, X86_RAX, from, operand->size);
	emit_sized(a, 0x89, X86_RAX, to, operand->size);
	asm_short_jump(a, OPCODE_JUMP_SHORT, again);
	asm_land(a, done);
	load_state(a, SLOT(flags), SLOT(gprs), gprs);
	hand_back(a, gprs);
	log_stage(e, operand, 0);
}

static void stage_all(struct emitter *e, const struct block_operand *operand)
{
	if (next_step(e)->scanned->data.needs_alignment)
		test_alignment(e);
	for (unsigned i = 0; i < operand_data_words(operand); i++) {
		emit_address(e->a, next_step(e)->scanned->pointer, e->scratch);
		load_sized(e->a, e->scratch, x86_based(e->scratch, (uint64_t)i * WORD),
			   operand->size - i * WORD);
		asm_store(e->a, at_stage(i * WORD), e->scratch);
		asm_store(e->a, at_value(e, operand->data - 1 + i), e->scratch);
	}
}

/* The opcode is a string instruction's last byte, and its low bit and the prefixes give the size.
 */
static void run_string_as(struct emitter *e, uint8_t opcode)
{
	struct block_instruction copy = *next_step(e)->instruction;

	copy.bytes[copy.length - 1] = opcode | (copy.bytes[copy.length - 1] & 1);
	asm_bytes(e->a, copy.bytes, copy.length);
}

static void copy_through_rax(struct emitter *e, const struct block_operand *operand)
{
	asm_spill(e->a, X86_RAX);
	asm_spill(e->a, X86_RSI);
	run_string_as(e, OPCODE_LODS);
	asm_store(e->a, at_value(e, operand->data - 1), X86_RAX);
	run_string_as(e, OPCODE_STOS);
	hand_back(e->a, BIT(X86_RSI));
	emitter_advance(e, next_step(e)->scanned->next_pc);
	asm_unspill(e->a, X86_RAX);
}

/*
 * cmpxchg stands in for an instruction without a lock too, which no preemption can split either.
 * Its old value is in rax and its new one in rcx; of 16 bytes, in rdx:rax and rcx:rbx.
 */
static void exchange(struct emitter *e, const struct block_operand *read)
{
	const struct step *step = next_step(e);
	unsigned words = operand_data_words(read), size = MIN(read->size, WORD);
	const enum x86_gpr old[] = {X86_RAX, X86_RDX},
			   fresh[] = {words > 1 ? X86_RBX : X86_RCX, X86_RCX};
	unsigned gprs = step->scanned->gprs_written | BIT(X86_RAX) | BIT(X86_RCX) | BIT(fresh[0]);
	struct x86_address memory = x86_based(e->scratch, 0);
	struct assembler *a = e->a;

	take_over(e, gprs);
	asm_store_constant(a, at_slot(SLOT(outcome.changed)), gprs);

	uint32_t again = a->at;

	for (unsigned i = 0; i < words; i++) {
		load_sized(a, X86_RAX, x86_based(e->scratch, (uint64_t)i * WORD), size);
		asm_store(a, at_stage(i * WORD), X86_RAX);
		asm_store(a, at_value(e, read->data - 1 + i), X86_RAX);
	}
	load_state(a, SLOT(flags), SLOT(gprs), gprs);
	run_on_stage(e);
	FOR_EACH_GPR(gpr, gprs)
	asm_store(a, at_slot(SLOT(outcome.gprs) + WORD * (int32_t)gpr), gpr);
	save_flags(a, SLOT(outcome.flags));
	for (unsigned i = 0; i < MIN(words, G_N_ELEMENTS(old)); i++) {
		asm_load(a, old[i], at_value(e, read->data - 1 + i));
		load_sized(a, fresh[i], at_stage(i * WORD), size);
		asm_store(a, at_value(e, read[1].data - 1 + i), fresh[i]);
	}
	if (step->instruction->flags & TRACERD_INSTRUCTION_LOCKED)
		ASM(a, 0xf0);
	if (words > 1)
		asm_with_memory(a, true, 0x0fc7, 1, memory, NULL, 0);
	else
		emit_sized(a, 0x0fb1, X86_RCX, memory, size);
	a->state.exchange = EXCHANGE_TRIED;
	asm_jump_if(a, CONDITION_NOT_EQUAL, again);
	hand_back(a, gprs);
	emitter_advance(e, step->scanned->next_pc);
	a->state.exchange = EXCHANGE_DONE;
	load_state(a, SLOT(outcome.flags), SLOT(outcome.gprs), gprs);
	a->state.exchange = 0;
}

void emit_with_data(struct emitter *e)
{
	const struct x86_data *data = &next_step(e)->scanned->data;
	const struct block_operand *operand = next_operands(e);

	e->scratch_known &= data->method < X86_DATA_STAGED_READ;
	switch (data->method) {
	case X86_DATA_STAGED_READ:
		(operand->shape == SHAPE_FIXED ? stage_all : stage_active_elements)(e, operand);
		run_on_stage(e);
		emitter_advance(e, next_step(e)->scanned->next_pc);
		break;
	case X86_DATA_STAGED_WRITE:
		run_on_stage(e);
		log_stage(e, operand, data->stage_offset);
		emit_plain(e);
		break;
	case X86_DATA_COPIED:
		copy_through_rax(e, operand);
		break;
	case X86_DATA_EXCHANGE:
		exchange(e, operand);
		break;
	default:
		emit_plain(e);
	}
}
