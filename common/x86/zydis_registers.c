/* What an instruction does to the general registers and the flags. */
#include "common/x86/zydis.h"

static uint16_t gpr_bit(ZydisRegister reg)
{
	uint8_t gpr = zydis_gpr(reg);

	return gpr == X86_NO_GPR ? 0 : 1U << gpr;
}

static void collect_gprs(const struct zydis_decoded *decoded, struct x86_instruction *out)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	bool is_string = instruction->meta.category == ZYDIS_CATEGORY_STRINGOP ||
			 instruction->meta.category == ZYDIS_CATEGORY_IOSTRINGOP;

	for (unsigned i = 0; i < instruction->operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
			out->gprs_used |= gpr_bit(operand->reg.value);
			if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
				out->gprs_written |= gpr_bit(operand->reg.value);
		} else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			out->gprs_used |= gpr_bit(operand->mem.base) | gpr_bit(operand->mem.index);
			/* Zydis 4.0 misses that some string instructions move their pointers. */
			if (is_string)
				out->gprs_written |= gpr_bit(operand->mem.base);
			if (zydis_is_rip(operand->mem.base))
				out->rip_displacement_at = instruction->raw.disp.offset;
		}
	}
}

static bool overwrites_flags(const struct zydis_decoded *decoded, const struct x86_instruction *out)
{
	switch (decoded->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_ADD:
	case ZYDIS_MNEMONIC_SUB:
	case ZYDIS_MNEMONIC_CMP:
	case ZYDIS_MNEMONIC_NEG:
	/* The manuals call AF undefined after these four; CPUs clear it. */
	case ZYDIS_MNEMONIC_AND:
	case ZYDIS_MNEMONIC_OR:
	case ZYDIS_MNEMONIC_XOR:
	case ZYDIS_MNEMONIC_TEST:
		return out->operand_count == 0;
	default:
		return false;
	}
}

static void derive(struct x86_instruction *out, uint8_t gpr, struct x86_address value)
{
	out->derived_gpr = gpr;
	out->derived_value = value;
}

/* The 64-bit result of an instruction whose first operand is the general register `gpr`. */
static bool linear_result(const struct zydis_decoded *decoded, uint8_t gpr, uint64_t pc,
			  struct x86_address *out)
{
	const ZydisDecodedOperand *source = &decoded->operands[1];
	bool immediate = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	uint64_t number = immediate ? source->imm.value.u : 0;
	uint8_t other = zydis_operand_gpr(source);

	switch (decoded->instruction.mnemonic) {
	case ZYDIS_MNEMONIC_MOV:
		*out = x86_based(other, number);
		return immediate || other != X86_NO_GPR;
	case ZYDIS_MNEMONIC_LEA:
		*out = zydis_address(decoded, source, pc);
		out->segment = X86_SEGMENT_NONE;
		return true;
	case ZYDIS_MNEMONIC_ADD:
		*out = x86_based(gpr, number);
		out->index = other;
		return immediate || other != X86_NO_GPR;
	case ZYDIS_MNEMONIC_SUB:
		*out = x86_based(gpr, -number);
		return immediate;
	case ZYDIS_MNEMONIC_INC:
		*out = x86_based(gpr, 1);
		return true;
	case ZYDIS_MNEMONIC_DEC:
		*out = x86_based(gpr, -1);
		return true;
	case ZYDIS_MNEMONIC_XOR:
		*out = x86_based(X86_NO_GPR, 0);
		return other == gpr;
	default:
		return false;
	}
}

static void derive_destination(const struct zydis_decoded *decoded, struct x86_instruction *out)
{
	const ZydisDecodedOperand *destination = &decoded->operands[0];
	struct x86_address value;

	if (decoded->instruction.operand_count < 2)
		return;

	uint8_t gpr = zydis_operand_gpr(destination);

	/* A narrower write keeps the rest of the register. */
	if (gpr == X86_NO_GPR || destination->size < 32 ||
	    !linear_result(decoded, gpr, out->pc, &value))
		return;
	value.address32 |= destination->size == 32;
	derive(out, gpr, value);
}

static void derive_register(const struct zydis_decoded *decoded, struct x86_instruction *out)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	uint64_t word = instruction->operand_width / 8;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_PUSH:
	case ZYDIS_MNEMONIC_PUSHF:
	case ZYDIS_MNEMONIC_PUSHFQ:
	case ZYDIS_MNEMONIC_CALL:
		derive(out, X86_RSP, x86_based(X86_RSP, -word));
		break;
	case ZYDIS_MNEMONIC_POP:
	case ZYDIS_MNEMONIC_POPF:
	case ZYDIS_MNEMONIC_POPFQ:
		if (instruction->operand_count_visible == 0 ||
		    zydis_operand_gpr(&decoded->operands[0]) != X86_RSP)
			derive(out, X86_RSP, x86_based(X86_RSP, word));
		break;
	case ZYDIS_MNEMONIC_RET:
		derive(out, X86_RSP, x86_based(X86_RSP, word + instruction->raw.imm[0].value.u));
		break;
	case ZYDIS_MNEMONIC_LEAVE:
		derive(out, X86_RSP, x86_based(X86_RBP, word));
		break;
	default:
		derive_destination(decoded, out);
	}
}

void zydis_describe_registers(const struct zydis_decoded *decoded, struct x86_instruction *out)
{
	collect_gprs(decoded, out);
	out->overwrites_flags = overwrites_flags(decoded, out);
	if (out->special != X86_FAR_BRANCH)
		derive_register(decoded, out);
}
