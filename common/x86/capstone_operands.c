/*
 * The memory that an instruction touches, from Capstone's operands. Its read and write flags are
 * wrong for over a hundred mnemonics, so the direction comes from the operand's position.
 */
#include "common/x86/capstone.h"

#include <glib.h>

#define FXSAVE_SIZE 512

static const x86_reg low_gprs[][3] = {
	{X86_REG_RAX, X86_REG_EAX, X86_REG_AX}, {X86_REG_RCX, X86_REG_ECX, X86_REG_CX},
	{X86_REG_RDX, X86_REG_EDX, X86_REG_DX}, {X86_REG_RBX, X86_REG_EBX, X86_REG_BX},
	{X86_REG_RSP, X86_REG_ESP, X86_REG_SP}, {X86_REG_RBP, X86_REG_EBP, X86_REG_BP},
	{X86_REG_RSI, X86_REG_ESI, X86_REG_SI}, {X86_REG_RDI, X86_REG_EDI, X86_REG_DI},
};
static const x86_reg high_gprs[] = {X86_REG_R8, X86_REG_R8D, X86_REG_R8W};

static uint8_t gpr_of(x86_reg reg)
{
	for (unsigned width = 0; width < G_N_ELEMENTS(high_gprs); width++) {
		if (reg >= high_gprs[width] && reg < high_gprs[width] + 8)
			return X86_R8 + reg - high_gprs[width];
		for (unsigned gpr = 0; gpr < G_N_ELEMENTS(low_gprs); gpr++)
			if (reg == low_gprs[gpr][width])
				return gpr;
	}
	return X86_NO_GPR;
}

static unsigned vector_of(x86_reg reg)
{
	return reg - (reg >= X86_REG_YMM0 ? X86_REG_YMM0 : X86_REG_XMM0);
}

static unsigned vector_size(x86_reg reg)
{
	return reg >= X86_REG_YMM0 ? 32 : 16;
}

static bool is_vector(x86_reg reg)
{
	return reg >= X86_REG_XMM0 && reg <= X86_REG_YMM31;
}

static struct x86_address address_of(const struct capstone_decoded *decoded,
				     const cs_x86_op *memory, const struct x86_instruction *out)
{
	struct x86_address address = x86_prefixed(gpr_of(memory->mem.base), decoded->prefixes);

	address.displacement = memory->mem.disp;
	address.index = gpr_of(memory->mem.index);
	if (address.index != X86_NO_GPR || is_vector(memory->mem.index))
		address.scale = memory->mem.scale;
	if (memory->mem.base == X86_REG_RIP || memory->mem.base == X86_REG_EIP)
		address.displacement += out->pc + out->length;
	return address;
}

static bool is_16_bit(const struct capstone_decoded *decoded)
{
	return decoded->prefixes.operand16 && !decoded->rex_w;
}

static unsigned stack_word(const struct capstone_decoded *decoded)
{
	return is_16_bit(decoded) ? 2 : 8;
}

static unsigned size_of(const struct capstone_decoded *decoded, const cs_x86_op *memory)
{
	switch (decoded->id) {
	case X86_INS_FNSTSW:
	case X86_INS_LSL:
		return 2;
	case X86_INS_PUNPCKLBW:
	case X86_INS_PUNPCKLWD:
	case X86_INS_PUNPCKLDQ:
		return is_vector(decoded->detail.operands[0].reg) ? 16 : 4;
	case X86_INS_COMISS:
	case X86_INS_VCOMISS:
		return 4;
	case X86_INS_COMISD:
	case X86_INS_VCOMISD:
		return 8;
	case X86_INS_FBLD:
	case X86_INS_FBSTP:
		return 10;
	case X86_INS_FLDENV:
	case X86_INS_FNSTENV:
		return is_16_bit(decoded) ? 14 : 28;
	case X86_INS_FRSTOR:
	case X86_INS_FNSAVE:
		return is_16_bit(decoded) ? 94 : 108;
	case X86_INS_FXSAVE:
	case X86_INS_FXSAVE64:
	case X86_INS_FXRSTOR:
	case X86_INS_FXRSTOR64:
		return FXSAVE_SIZE;
	default:
		return memory->size;
	}
}

enum direction {
	READS,
	WRITES,
	UPDATES
};

/* Of a memory operand that comes first. Later ones are sources. */
static enum direction direction_of(const struct capstone_decoded *decoded)
{
	switch (decoded->id) {
	case X86_INS_ADC:
	case X86_INS_ADD:
	case X86_INS_AND:
	case X86_INS_BTC:
	case X86_INS_BTR:
	case X86_INS_BTS:
	case X86_INS_CMPXCHG:
	case X86_INS_CMPXCHG8B:
	case X86_INS_CMPXCHG16B:
	case X86_INS_DEC:
	case X86_INS_INC:
	case X86_INS_NEG:
	case X86_INS_NOT:
	case X86_INS_OR:
	case X86_INS_RCL:
	case X86_INS_RCR:
	case X86_INS_ROL:
	case X86_INS_ROR:
	case X86_INS_SAL:
	case X86_INS_SAR:
	case X86_INS_SBB:
	case X86_INS_SHL:
	case X86_INS_SHLD:
	case X86_INS_SHR:
	case X86_INS_SHRD:
	case X86_INS_SUB:
	case X86_INS_XADD:
	case X86_INS_XCHG:
	case X86_INS_XOR:
		return UPDATES;
	case X86_INS_BT:
	case X86_INS_CMP:
	case X86_INS_DIV:
	case X86_INS_FXRSTOR:
	case X86_INS_FXRSTOR64:
	case X86_INS_IDIV:
	case X86_INS_IMUL:
	case X86_INS_JMP:
	case X86_INS_LDMXCSR:
	case X86_INS_MUL:
	case X86_INS_TEST:
	case X86_INS_VERR:
	case X86_INS_VERW:
	case X86_INS_VLDMXCSR:
	case X86_INS_LGDT:
	case X86_INS_LIDT:
	case X86_INS_LLDT:
	case X86_INS_LMSW:
	case X86_INS_LTR:
	case X86_INS_VMPTRLD:
		return READS;
	case X86_INS_FBSTP:
	case X86_INS_FIST:
	case X86_INS_FISTP:
	case X86_INS_FISTTP:
	case X86_INS_FNSAVE:
	case X86_INS_FNSTCW:
	case X86_INS_FNSTENV:
	case X86_INS_FNSTSW:
	case X86_INS_FST:
	case X86_INS_FSTP:
		return WRITES;
	default:
		/* x87 opcodes are d8 to df. Their destination is a register that goes unnamed. */
		return (*decoded->opcode & 0xf8) == 0xd8 ? READS : WRITES;
	}
}

static void add_gather(const struct capstone_decoded *decoded, const cs_x86_op *memory,
		       struct x86_instruction *out)
{
	x86_insn id = decoded->id;
	x86_reg mask = decoded->detail.operands[2].reg;
	bool wide_data = id == X86_INS_VPGATHERDQ || id == X86_INS_VPGATHERQQ ||
			 id == X86_INS_VGATHERDPD || id == X86_INS_VGATHERQPD;
	bool wide_index = id == X86_INS_VPGATHERQD || id == X86_INS_VPGATHERQQ ||
			  id == X86_INS_VGATHERQPS || id == X86_INS_VGATHERQPD;
	unsigned size = wide_data ? 8 : 4;
	unsigned index_size = wide_index ? 8 : 4;

	x86_add_operand(out, TRACERD_READ, address_of(decoded, memory, out), size);
	x86_gather_operand(
		out, X86_MASK_VECTOR, vector_of(mask),
		MIN(vector_size(mask) / size, vector_size(memory->mem.index) / index_size),
		vector_of(memory->mem.index), index_size);
}

static void add_ordinary(const struct capstone_decoded *decoded, const cs_x86_op *memory,
			 struct x86_instruction *out)
{
	const cs_x86_op *second = &decoded->detail.operands[1];
	enum direction direction = memory < second ? direction_of(decoded) : READS;
	struct x86_operand *operand =
		x86_add_operand(out, direction == WRITES ? TRACERD_WRITE : TRACERD_READ,
				address_of(decoded, memory, out), size_of(decoded, memory));

	switch (decoded->id) {
	case X86_INS_BT:
	case X86_INS_BTC:
	case X86_INS_BTR:
	case X86_INS_BTS:
		if (second->type == X86_OP_REG) {
			operand->form = X86_FORM_BIT;
			operand->reg = gpr_of(second->reg);
		}
		break;
	case X86_INS_VMASKMOVPS:
	case X86_INS_VPMASKMOVD:
		x86_mask_operand(out, X86_MASK_VECTOR, vector_of(second->reg), 4);
		break;
	case X86_INS_VMASKMOVPD:
	case X86_INS_VPMASKMOVQ:
		x86_mask_operand(out, X86_MASK_VECTOR, vector_of(second->reg), 8);
		break;
	case X86_INS_XCHG:
		out->flags |= TRACERD_INSTRUCTION_LOCKED;
		direction = UPDATES;
		break;
	default:
		break;
	}
	if (direction == UPDATES)
		x86_add_write_back(out);
}

static void add_named(const struct capstone_decoded *decoded, const cs_x86_op *memory,
		      struct x86_instruction *out)
{
	struct x86_address address = address_of(decoded, memory, out);

	switch (decoded->id) {
	case X86_INS_LEA:
	case X86_INS_NOP:
	case X86_INS_INVLPG:
		break;
	case X86_INS_PREFETCH:
	case X86_INS_PREFETCHNTA:
	case X86_INS_PREFETCHT0:
	case X86_INS_PREFETCHT1:
	case X86_INS_PREFETCHT2:
	case X86_INS_PREFETCHW:
		x86_add_operand(out, TRACERD_PREFETCH, address, 1);
		break;
	case X86_INS_CLFLUSH:
	case X86_INS_CLFLUSHOPT:
	case X86_INS_CLWB:
		x86_add_operand(out, TRACERD_FLUSH, address, 1);
		break;
	case X86_INS_XSAVE:
	case X86_INS_XSAVE64:
	case X86_INS_XSAVEOPT:
	case X86_INS_XSAVEOPT64:
		x86_add_xsave(out, X86_FORM_XSAVE, address);
		break;
	case X86_INS_XSAVEC:
	case X86_INS_XSAVEC64:
	case X86_INS_XSAVES:
	case X86_INS_XSAVES64:
		x86_add_xsave(out, X86_FORM_XSAVE_COMPACTED, address);
		break;
	case X86_INS_XRSTOR:
	case X86_INS_XRSTOR64:
	case X86_INS_XRSTORS:
	case X86_INS_XRSTORS64:
		x86_add_xsave(out, X86_FORM_XRSTOR, address);
		break;
	default:
		(is_vector(memory->mem.index) ? add_gather : add_ordinary)(decoded, memory, out);
	}
}

/* Returns false if the instruction does not use the stack. memory may be NULL. */
static bool add_stack(const struct capstone_decoded *decoded, const cs_x86_op *memory,
		      struct x86_instruction *out)
{
	struct x86_address address = memory ? address_of(decoded, memory, out) : x86_absolute(0);
	unsigned word = stack_word(decoded);

	switch (decoded->id) {
	case X86_INS_CALL:
	case X86_INS_PUSH:
	case X86_INS_PUSHF:
	case X86_INS_PUSHFQ:
		if (memory)
			x86_add_operand(out, TRACERD_READ, address, word);
		x86_add_push(out, word);
		return true;
	case X86_INS_RET:
	case X86_INS_POP:
	case X86_INS_POPF:
	case X86_INS_POPFQ:
		x86_add_pop(out, word, memory ? &address : NULL);
		return true;
	case X86_INS_ENTER:
		x86_add_enter(out, word, decoded->detail.operands[1].imm);
		return true;
	case X86_INS_LEAVE:
		x86_add_operand(out, TRACERD_READ, x86_based(X86_RBP, 0), word);
		return true;
	default:
		return false;
	}
}

/* Capstone's sizes are wrong for the 16-bit forms. */
static unsigned string_element_size(const struct capstone_decoded *decoded)
{
	bool port = *decoded->opcode >> 4 == 6;

	if (!(*decoded->opcode & 1))
		return 1;
	if (is_16_bit(decoded))
		return 2;
	return decoded->rex_w && !port ? 8 : 4;
}

static bool add_implied(const struct capstone_decoded *decoded, struct x86_instruction *out)
{
	x86_reg mask = decoded->detail.operands[1].reg;

	switch (decoded->id) {
	case X86_INS_XLATB:
		x86_add_xlat(out, decoded->prefixes);
		return true;
	case X86_INS_MASKMOVQ:
		x86_add_byte_masked(out, X86_MASK_MMX, mask - X86_REG_MM0, decoded->prefixes);
		return true;
	case X86_INS_MASKMOVDQU:
	case X86_INS_VMASKMOVDQU:
		x86_add_byte_masked(out, X86_MASK_VECTOR, vector_of(mask), decoded->prefixes);
		return true;
	case X86_INS_ENCLU:
	case X86_INS_MONTMUL:
	case X86_INS_XCRYPTCBC:
	case X86_INS_XCRYPTCFB:
	case X86_INS_XCRYPTCTR:
	case X86_INS_XCRYPTECB:
	case X86_INS_XCRYPTOFB:
	case X86_INS_XSHA1:
	case X86_INS_XSHA256:
	case X86_INS_XSTORE:
		out->flags |= TRACERD_INSTRUCTION_OPAQUE;
		return true;
	default:
		return false;
	}
}

void capstone_add_operands(const struct capstone_decoded *decoded, struct x86_instruction *out)
{
	const cs_x86_op *memory = NULL;

	for (unsigned i = 0; i < decoded->detail.op_count && !memory; i++)
		if (decoded->detail.operands[i].type == X86_OP_MEM)
			memory = &decoded->detail.operands[i];
	if (capstone_is_string(decoded))
		x86_add_string(out, *decoded->opcode, string_element_size(decoded),
			       decoded->prefixes);
	else if (!add_implied(decoded, out) && !add_stack(decoded, memory, out) && memory)
		add_named(decoded, memory, out);
}
