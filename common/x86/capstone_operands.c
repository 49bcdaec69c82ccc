/*
 * The memory that an instruction touches, from Capstone's operands. Its read and write flags are
 * wrong for over a hundred mnemonics, so the direction comes from the operand's position.
 */
#include "common/x86/capstone.h"

#include <glib.h>

enum direction {
	BY_POSITION,
	READS,
	WRITES,
	UPDATES,
};

static const uint8_t rules[X86_INS_ENDING] = {
	[X86_INS_LEA] = RULE_NO_ACCESS,
	[X86_INS_NOP] = RULE_NO_ACCESS,
	[X86_INS_INVLPG] = RULE_NO_ACCESS,
	[X86_INS_PREFETCH] = RULE_PREFETCH,
	[X86_INS_PREFETCHNTA] = RULE_PREFETCH,
	[X86_INS_PREFETCHT0] = RULE_PREFETCH,
	[X86_INS_PREFETCHT1] = RULE_PREFETCH,
	[X86_INS_PREFETCHT2] = RULE_PREFETCH,
	[X86_INS_PREFETCHW] = RULE_PREFETCH,
	[X86_INS_CLFLUSH] = RULE_FLUSH,
	[X86_INS_CLFLUSHOPT] = RULE_FLUSH,
	[X86_INS_CLWB] = RULE_FLUSH,
	[X86_INS_BT] = RULE_BIT_TEST,
	[X86_INS_BTC] = RULE_BIT_CHANGE,
	[X86_INS_BTR] = RULE_BIT_CHANGE,
	[X86_INS_BTS] = RULE_BIT_CHANGE,
	[X86_INS_VMASKMOVPS] = RULE_MASKED_DWORDS,
	[X86_INS_VPMASKMOVD] = RULE_MASKED_DWORDS,
	[X86_INS_VMASKMOVPD] = RULE_MASKED_QWORDS,
	[X86_INS_VPMASKMOVQ] = RULE_MASKED_QWORDS,
	[X86_INS_MASKMOVDQU] = RULE_MASKED_BYTES,
	[X86_INS_VMASKMOVDQU] = RULE_MASKED_BYTES,
	[X86_INS_MASKMOVQ] = RULE_MASKED_MMX,
	[X86_INS_XSAVE] = RULE_XSAVE,
	[X86_INS_XSAVE64] = RULE_XSAVE,
	[X86_INS_XSAVEOPT] = RULE_XSAVE,
	[X86_INS_XSAVEOPT64] = RULE_XSAVE,
	[X86_INS_XSAVEC] = RULE_XSAVEC,
	[X86_INS_XSAVEC64] = RULE_XSAVEC,
	[X86_INS_XSAVES] = RULE_XSAVEC,
	[X86_INS_XSAVES64] = RULE_XSAVEC,
	[X86_INS_XRSTOR] = RULE_XRSTOR,
	[X86_INS_XRSTOR64] = RULE_XRSTOR,
	[X86_INS_XRSTORS] = RULE_XRSTOR,
	[X86_INS_XRSTORS64] = RULE_XRSTOR,
	[X86_INS_ENTER] = RULE_ENTER,
	[X86_INS_LEAVE] = RULE_LEAVE,
	[X86_INS_XLATB] = RULE_XLAT,
	[X86_INS_ENCLU] = RULE_OPAQUE,
	[X86_INS_MONTMUL] = RULE_OPAQUE,
	[X86_INS_XCRYPTCBC] = RULE_OPAQUE,
	[X86_INS_XCRYPTCFB] = RULE_OPAQUE,
	[X86_INS_XCRYPTCTR] = RULE_OPAQUE,
	[X86_INS_XCRYPTECB] = RULE_OPAQUE,
	[X86_INS_XCRYPTOFB] = RULE_OPAQUE,
	[X86_INS_XSHA1] = RULE_OPAQUE,
	[X86_INS_XSHA256] = RULE_OPAQUE,
	[X86_INS_XSTORE] = RULE_OPAQUE,
};

/* Of a memory operand that comes first. Later ones are sources. */
static const uint8_t directions[X86_INS_ENDING] = {
	[X86_INS_ADC] = UPDATES,     [X86_INS_ADD] = UPDATES,	    [X86_INS_AND] = UPDATES,
	[X86_INS_CMPXCHG] = UPDATES, [X86_INS_CMPXCHG8B] = UPDATES, [X86_INS_CMPXCHG16B] = UPDATES,
	[X86_INS_DEC] = UPDATES,     [X86_INS_INC] = UPDATES,	    [X86_INS_NEG] = UPDATES,
	[X86_INS_NOT] = UPDATES,     [X86_INS_OR] = UPDATES,	    [X86_INS_RCL] = UPDATES,
	[X86_INS_RCR] = UPDATES,     [X86_INS_ROL] = UPDATES,	    [X86_INS_ROR] = UPDATES,
	[X86_INS_SAL] = UPDATES,     [X86_INS_SAR] = UPDATES,	    [X86_INS_SBB] = UPDATES,
	[X86_INS_SHL] = UPDATES,     [X86_INS_SHLD] = UPDATES,	    [X86_INS_SHR] = UPDATES,
	[X86_INS_SHRD] = UPDATES,    [X86_INS_SUB] = UPDATES,	    [X86_INS_XADD] = UPDATES,
	[X86_INS_XOR] = UPDATES,     [X86_INS_CMP] = READS,	    [X86_INS_DIV] = READS,
	[X86_INS_FXRSTOR] = READS,   [X86_INS_FXRSTOR64] = READS,   [X86_INS_IDIV] = READS,
	[X86_INS_IMUL] = READS,	     [X86_INS_JMP] = READS,	    [X86_INS_LDMXCSR] = READS,
	[X86_INS_MUL] = READS,	     [X86_INS_TEST] = READS,	    [X86_INS_VERR] = READS,
	[X86_INS_VERW] = READS,	     [X86_INS_VLDMXCSR] = READS,    [X86_INS_LGDT] = READS,
	[X86_INS_LIDT] = READS,	     [X86_INS_LLDT] = READS,	    [X86_INS_LMSW] = READS,
	[X86_INS_LTR] = READS,	     [X86_INS_VMPTRLD] = READS,	    [X86_INS_FBSTP] = WRITES,
	[X86_INS_FIST] = WRITES,     [X86_INS_FISTP] = WRITES,	    [X86_INS_FISTTP] = WRITES,
	[X86_INS_FNSAVE] = WRITES,   [X86_INS_FNSTCW] = WRITES,	    [X86_INS_FNSTENV] = WRITES,
	[X86_INS_FNSTSW] = WRITES,   [X86_INS_FST] = WRITES,	    [X86_INS_FSTP] = WRITES,
};

/* Where Capstone's are wrong. */
static const uint16_t sizes[X86_INS_ENDING] = {
	[X86_INS_FNSTSW] = 2,	  [X86_INS_LSL] = 2,	   [X86_INS_COMISS] = 4,
	[X86_INS_VCOMISS] = 4,	  [X86_INS_COMISD] = 8,	   [X86_INS_VCOMISD] = 8,
	[X86_INS_FBLD] = 10,	  [X86_INS_FBSTP] = 10,	   [X86_INS_FXSAVE] = 512,
	[X86_INS_FXSAVE64] = 512, [X86_INS_FXRSTOR] = 512, [X86_INS_FXRSTOR64] = 512,
};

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
	case X86_INS_PUNPCKLBW:
	case X86_INS_PUNPCKLWD:
	case X86_INS_PUNPCKLDQ:
		return is_vector(decoded->detail.operands[0].reg) ? 16 : 4;
	case X86_INS_FLDENV:
	case X86_INS_FNSTENV:
		return is_16_bit(decoded) ? 14 : 28;
	case X86_INS_FRSTOR:
	case X86_INS_FNSAVE:
		return is_16_bit(decoded) ? 94 : 108;
	default:
		return sizes[decoded->id] ?: memory->size;
	}
}

/* x87 opcodes are d8 to df. Their destination is a register that goes unnamed. */
static enum direction direction_of(const struct capstone_decoded *decoded, const cs_x86_op *memory)
{
	if (decoded->id == X86_INS_XCHG)
		return UPDATES;
	if (memory != decoded->detail.operands)
		return READS;
	return directions[decoded->id] ?: (*decoded->opcode & 0xf8) == 0xd8 ? READS : WRITES;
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
	enum direction direction = direction_of(decoded, memory);

	x86_add_operand(out, direction == WRITES ? TRACERD_WRITE : TRACERD_READ,
			address_of(decoded, memory, out), size_of(decoded, memory));
	if (direction == UPDATES)
		x86_add_write_back(out);
	if (decoded->id == X86_INS_XCHG)
		out->flags |= TRACERD_INSTRUCTION_LOCKED;
}

/* Returns false if the instruction does not use the stack. memory may be NULL. */
static bool add_stack(const struct capstone_decoded *decoded, const cs_x86_op *memory,
		      struct x86_instruction *out)
{
	struct x86_address address =
		memory ? address_of(decoded, memory, out) : x86_based(X86_NO_GPR, 0);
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

static void add_by_rule(const struct capstone_decoded *decoded, const cs_x86_op *memory,
			struct x86_instruction *out)
{
	const cs_x86_op *second = &decoded->detail.operands[1];
	struct x86_fields fields = {
		.prefixes = decoded->prefixes,
		.has_memory = memory,
		.memory_is_first = memory == decoded->detail.operands,
		.stack_word = stack_word(decoded),
		.second_gpr = second->type == X86_OP_REG ? gpr_of(second->reg) : X86_NO_GPR,
		.second = second->imm,
	};

	if (second->type == X86_OP_REG)
		fields.second =
			is_vector(second->reg) ? vector_of(second->reg) : second->reg - X86_REG_MM0;

	if (memory) {
		fields.address = address_of(decoded, memory, out);
		fields.size = memory->size;
	}
	x86_apply_rule(out, rules[decoded->id], &fields);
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
	else if (rules[decoded->id])
		add_by_rule(decoded, memory, out);
	else if (!add_stack(decoded, memory, out) && memory)
		(is_vector(memory->mem.index) ? add_gather : add_ordinary)(decoded, memory, out);
}
