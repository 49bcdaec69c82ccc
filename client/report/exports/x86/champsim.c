/* ChampSim's input_instr. It has no opcodes, and tells branches apart by their registers. */
#include "client/report/exports/format.h"

#include <Zydis/Zydis.h>

enum {
	STACK_POINTER = 6,
	FLAGS = 25,
	INSTRUCTION_POINTER = 26,
	/* The rest only carry dependencies. Nothing writes this one. */
	STAND_IN = 27,
	FIRST_GENERAL = 32,
	FIRST_VECTOR = 64,
	FIRST_MASK = 96,
	FIRST_X87 = 104,
};

struct registers {
	uint8_t written[2], read[4];
};

struct record {
	uint64_t pc;
	uint8_t is_branch, taken;
	struct registers registers;
	uint64_t written[2], read[4];
};
G_STATIC_ASSERT(sizeof(struct record) == 64);

struct known_registers {
	struct registers registers;
	bool known;
};

static uint8_t register_number(ZydisRegister name)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);

	if (whole == ZYDIS_REGISTER_NONE)
		whole = name;
	if (whole == ZYDIS_REGISTER_RSP)
		return STACK_POINTER;
	if (name >= ZYDIS_REGISTER_FLAGS && name <= ZYDIS_REGISTER_RFLAGS)
		return FLAGS;
	switch (ZydisRegisterGetClass(whole)) {
	case ZYDIS_REGCLASS_GPR64:
		return FIRST_GENERAL + ZydisRegisterGetId(whole);
	case ZYDIS_REGCLASS_ZMM:
		return FIRST_VECTOR + ZydisRegisterGetId(whole);
	case ZYDIS_REGCLASS_MASK:
		return FIRST_MASK + ZydisRegisterGetId(whole);
	case ZYDIS_REGCLASS_X87:
	case ZYDIS_REGCLASS_MMX:
		return FIRST_X87 + ZydisRegisterGetId(whole);
	default:
		return 0;
	}
}

static void add_register(uint8_t *slots, size_t count, uint8_t number)
{
	uint8_t *free_slot = memchr(slots, 0, count);

	if (free_slot && !memchr(slots, number, count))
		*free_slot = number;
}

#define ADD(slots, number) add_register(slots, sizeof(slots), number)

static struct registers operand_registers(const struct tracerd_instruction *instruction)
{
	struct registers used = {0};
	ZydisDecoder decoder;
	ZydisDecodedInstruction decoded;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, instruction->bytes, instruction->length,
					       &decoded, operands)) ||
	    decoded.mnemonic == ZYDIS_MNEMONIC_NOP)
		return used;
	for (size_t i = 0; i < decoded.operand_count; i++) {
		const ZydisDecodedOperand *operand = &operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			ADD(used.read, register_number(operand->mem.base));
			ADD(used.read, register_number(operand->mem.index));
		}
		/* An unmasked EVEX instruction names k0 without reading it. */
		if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
		    (operand->encoding == ZYDIS_OPERAND_ENCODING_MASK &&
		     operand->reg.value == ZYDIS_REGISTER_K0))
			continue;
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
			ADD(used.read, register_number(operand->reg.value));
		if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			ADD(used.written, register_number(operand->reg.value));
	}
	return used;
}

/* What a branch depends on, or the stand-in: without one it would pass for a direct branch. */
static void add_sources(struct registers *branch, const struct registers *used, uint8_t otherwise)
{
	bool any = false;

	for (size_t i = 0; i < sizeof(used->read); i++) {
		if (used->read[i] >= FIRST_GENERAL) {
			ADD(branch->read, used->read[i]);
			any = true;
		}
	}
	if (!any)
		ADD(branch->read, otherwise);
}

static struct registers registers_of(const struct tracerd_instruction *instruction)
{
	struct registers used = operand_registers(instruction);
	struct registers jump = {.written = {INSTRUCTION_POINTER}};
	struct registers call = {.written = {INSTRUCTION_POINTER, STACK_POINTER},
				 .read = {STACK_POINTER}};

	switch (instruction->branch) {
	case TRACERD_BRANCH_JUMP:
		return jump;
	case TRACERD_BRANCH_CONDITIONAL:
		ADD(jump.read, INSTRUCTION_POINTER);
		add_sources(&jump, &used, FLAGS);
		return jump;
	case TRACERD_BRANCH_INDIRECT_JUMP:
		add_sources(&jump, &used, STAND_IN);
		return jump;
	case TRACERD_BRANCH_CALL:
		ADD(call.read, INSTRUCTION_POINTER);
		return call;
	case TRACERD_BRANCH_INDIRECT_CALL:
		ADD(call.read, INSTRUCTION_POINTER);
		add_sources(&call, &used, STAND_IN);
		return call;
	case TRACERD_BRANCH_RETURN:
		return call;
	default:
		return used;
	}
}

static void add_address(struct thread_output *output, struct record *record,
			const struct tracerd_record *access, uint64_t address)
{
	bool is_read = access->kind == TRACERD_READ;
	uint64_t *slots = is_read ? record->read : record->written;
	size_t count = is_read ? G_N_ELEMENTS(record->read) : G_N_ELEMENTS(record->written);
	size_t i = 0;

	if (access->kind > TRACERD_WRITE) {
		output->totals->no_equivalent++;
		return;
	}
	address = output_address(output, address);
	while (i < count && slots[i] && slots[i] != address)
		i++;
	output->totals->accesses += i < count && !slots[i];
	if (i < count)
		slots[i] = address;
	else
		output->totals->did_not_fit++;
}

static void champsim_step(struct thread_output *output, const struct export_step *step)
{
	const struct tracerd_instruction *instruction = step->instruction;
	struct known_registers *known =
		DENSE_AT(output->by_instruction, struct known_registers, instruction->index);
	bool is_branch = instruction->branch && instruction->branch != TRACERD_BRANCH_SYSCALL;
	bool taken =
		instruction->branch == TRACERD_BRANCH_CONDITIONAL ? step_is_taken(step) : is_branch;
	uint64_t repeats = step->repeats;

	if (G_UNLIKELY(!known->known))
		*known = (struct known_registers){registers_of(instruction), true};
	for (uint64_t element = 0; element < MAX(repeats, 1); element++) {
		struct record record = {instruction->pc, is_branch, taken,
					.registers = known->registers};

		for (size_t i = 0; i < step->count; i++) {
			const struct tracerd_record *access = &step->accesses[i];

			add_address(output, &record, access,
				    repeats ? element_address(access, element) : access->address);
			output->totals->shortened +=
				!repeats && access->size > output->trace->line_size;
		}
		sink_write(output->sink, &record, sizeof(record));
	}
	output->totals->split += repeats > 1 ? step->count : 0;
}

const struct format champsim_format = {
	.name = "champsim",
	.binary = true,
	.needs_next_pc = true,
	.repeats_records = true,
	.step = champsim_step,
};
