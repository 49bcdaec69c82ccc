/* The memory that an instruction touches, from Zydis's operands. */
#include "common/x86/zydis.h"

#include <glib.h>

static const uint8_t rules[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
	[ZYDIS_MNEMONIC_LEA] = RULE_NO_ACCESS,
	[ZYDIS_MNEMONIC_UD0] = RULE_NO_ACCESS,
	[ZYDIS_MNEMONIC_UD1] = RULE_NO_ACCESS,
	[ZYDIS_MNEMONIC_INVLPG] = RULE_NO_ACCESS,
	[ZYDIS_MNEMONIC_CLFLUSH] = RULE_FLUSH,
	[ZYDIS_MNEMONIC_CLFLUSHOPT] = RULE_FLUSH,
	[ZYDIS_MNEMONIC_CLWB] = RULE_FLUSH,
	[ZYDIS_MNEMONIC_BT] = RULE_BIT_TEST,
	[ZYDIS_MNEMONIC_BTC] = RULE_BIT_CHANGE,
	[ZYDIS_MNEMONIC_BTR] = RULE_BIT_CHANGE,
	[ZYDIS_MNEMONIC_BTS] = RULE_BIT_CHANGE,
	[ZYDIS_MNEMONIC_VMASKMOVPS] = RULE_MASKED_DWORDS,
	[ZYDIS_MNEMONIC_VPMASKMOVD] = RULE_MASKED_DWORDS,
	[ZYDIS_MNEMONIC_VMASKMOVPD] = RULE_MASKED_QWORDS,
	[ZYDIS_MNEMONIC_VPMASKMOVQ] = RULE_MASKED_QWORDS,
	[ZYDIS_MNEMONIC_MASKMOVDQU] = RULE_MASKED_BYTES,
	[ZYDIS_MNEMONIC_VMASKMOVDQU] = RULE_MASKED_BYTES,
	[ZYDIS_MNEMONIC_MASKMOVQ] = RULE_MASKED_MMX,
	[ZYDIS_MNEMONIC_XSAVE] = RULE_XSAVE,
	[ZYDIS_MNEMONIC_XSAVE64] = RULE_XSAVE,
	[ZYDIS_MNEMONIC_XSAVEOPT] = RULE_XSAVE,
	[ZYDIS_MNEMONIC_XSAVEOPT64] = RULE_XSAVE,
	[ZYDIS_MNEMONIC_XSAVEC] = RULE_XSAVEC,
	[ZYDIS_MNEMONIC_XSAVEC64] = RULE_XSAVEC,
	[ZYDIS_MNEMONIC_XSAVES] = RULE_XSAVEC,
	[ZYDIS_MNEMONIC_XSAVES64] = RULE_XSAVEC,
	[ZYDIS_MNEMONIC_XRSTOR] = RULE_XRSTOR,
	[ZYDIS_MNEMONIC_XRSTOR64] = RULE_XRSTOR,
	[ZYDIS_MNEMONIC_XRSTORS] = RULE_XRSTOR,
	[ZYDIS_MNEMONIC_XRSTORS64] = RULE_XRSTOR,
	[ZYDIS_MNEMONIC_ENTER] = RULE_ENTER,
	[ZYDIS_MNEMONIC_LEAVE] = RULE_LEAVE,
	[ZYDIS_MNEMONIC_XLAT] = RULE_XLAT,
	[ZYDIS_MNEMONIC_MOVDIR64B] = RULE_LINE_COPY,
	[ZYDIS_MNEMONIC_ENQCMD] = RULE_LINE_COPY,
	[ZYDIS_MNEMONIC_ENQCMDS] = RULE_LINE_COPY,
	[ZYDIS_MNEMONIC_CLZERO] = RULE_LINE_ZERO,
	[ZYDIS_MNEMONIC_TILELOADD] = RULE_OPAQUE,
	[ZYDIS_MNEMONIC_TILELOADDT1] = RULE_OPAQUE,
	[ZYDIS_MNEMONIC_TILESTORED] = RULE_OPAQUE,
	[ZYDIS_MNEMONIC_ENCLU] = RULE_OPAQUE,
	[ZYDIS_MNEMONIC_SAVEPREVSSP] = RULE_OPAQUE,
	[ZYDIS_MNEMONIC_SENDUIPI] = RULE_OPAQUE,
	[ZYDIS_MNEMONIC_UIRET] = RULE_OPAQUE,
};

static uint8_t segment_of(ZydisRegister reg)
{
	if (reg == ZYDIS_REGISTER_FS)
		return X86_SEGMENT_FS;
	return reg == ZYDIS_REGISTER_GS ? X86_SEGMENT_GS : X86_SEGMENT_NONE;
}

struct x86_address zydis_address(const struct zydis_decoded *decoded,
				 const ZydisDecodedOperand *operand, uint64_t pc)
{
	struct x86_address address = {
		.displacement = operand->mem.disp.value,
		.base = zydis_gpr(operand->mem.base),
		.index = zydis_gpr(operand->mem.index),
		.scale = operand->mem.index == ZYDIS_REGISTER_NONE ? 1 : operand->mem.scale,
		.segment = segment_of(operand->mem.segment),
		.address32 = decoded->instruction.address_width == 32,
	};

	if (zydis_is_rip(operand->mem.base))
		address.displacement += pc + decoded->instruction.length;
	return address;
}

struct x86_prefixes zydis_prefixes(const ZydisDecodedInstruction *instruction)
{
	struct x86_prefixes prefixes = {0};

	/* From the raw bytes, as Zydis drops prefixes that it does not expect on an instruction. */
	for (unsigned i = 0; i < instruction->raw.prefix_count; i++)
		x86_prefixes_add(&prefixes, instruction->raw.prefixes[i].value);
	return prefixes;
}

static const ZydisDecodedOperand *first_memory(const struct zydis_decoded *decoded)
{
	for (unsigned i = 0; i < decoded->instruction.operand_count; i++)
		if (decoded->operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
			return &decoded->operands[i];
	return NULL;
}

static unsigned number_of(const ZydisDecodedOperand *operand)
{
	return ZydisRegisterGetId(operand->reg.value);
}

static struct x86_operand *add_as(const struct zydis_decoded *decoded,
				  const ZydisDecodedOperand *memory, enum tracerd_kind kind,
				  struct x86_instruction *out)
{

	return x86_add_operand(out, kind, zydis_address(decoded, memory, out->pc),
			       kind == TRACERD_PREFETCH ? 1 : memory->size / 8);
}

static void add_gather(const struct zydis_decoded *decoded, const ZydisDecodedOperand *memory,
		       struct x86_instruction *out)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	/* In every gather and scatter, an odd opcode has 64-bit indices. */
	unsigned index_size = instruction->opcode & 1 ? 8 : 4;
	unsigned lanes = instruction->avx.vector_length / MAX(memory->size, 8 * index_size);
	bool evex = instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;

	if (instruction->meta.exception_class == ZYDIS_EXCEPTION_CLASS_E12NP)
		add_as(decoded, memory, TRACERD_PREFETCH, out);
	else
		add_as(decoded, memory, memory->id == 0 ? TRACERD_WRITE : TRACERD_READ, out);
	x86_gather_operand(out, evex ? X86_MASK_OPMASK : X86_MASK_VECTOR,
			   evex ? instruction->raw.evex.aaa : number_of(&decoded->operands[2]),
			   lanes, ZydisRegisterGetId(memory->mem.index), index_size);
}

/* Whether the mask selects only among results, and the instruction reads all of its source. */
static bool reads_despite_mask(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.exception_class) {
	case ZYDIS_EXCEPTION_CLASS_E1NF:
	case ZYDIS_EXCEPTION_CLASS_E2NF:
	case ZYDIS_EXCEPTION_CLASS_E3NF:
	case ZYDIS_EXCEPTION_CLASS_E4NF:
	case ZYDIS_EXCEPTION_CLASS_E5NF:
	case ZYDIS_EXCEPTION_CLASS_E6NF:
	case ZYDIS_EXCEPTION_CLASS_E9NF:
	case ZYDIS_EXCEPTION_CLASS_E10NF:
	case ZYDIS_EXCEPTION_CLASS_E11NF:
		return true;
	default:
		break;
	}
	/* Zydis says that these suppress faults, but a mask bit is no source element's. */
	return instruction->mnemonic == ZYDIS_MNEMONIC_VCVTNE2PS2BF16 ||
	       instruction->mnemonic == ZYDIS_MNEMONIC_VDBPSADBW ||
	       instruction->mnemonic == ZYDIS_MNEMONIC_VGF2P8AFFINEQB ||
	       instruction->mnemonic == ZYDIS_MNEMONIC_VGF2P8AFFINEINVQB;
}

static const uint8_t broadcast_lanes[ZYDIS_BROADCAST_MODE_MAX_VALUE + 1] = {
	[ZYDIS_BROADCAST_MODE_1_TO_2] = 2,   [ZYDIS_BROADCAST_MODE_1_TO_4] = 4,
	[ZYDIS_BROADCAST_MODE_1_TO_8] = 8,   [ZYDIS_BROADCAST_MODE_1_TO_16] = 16,
	[ZYDIS_BROADCAST_MODE_1_TO_32] = 32, [ZYDIS_BROADCAST_MODE_1_TO_64] = 64,
	[ZYDIS_BROADCAST_MODE_2_TO_4] = 4,   [ZYDIS_BROADCAST_MODE_2_TO_8] = 8,
	[ZYDIS_BROADCAST_MODE_2_TO_16] = 16, [ZYDIS_BROADCAST_MODE_4_TO_8] = 8,
	[ZYDIS_BROADCAST_MODE_4_TO_16] = 16, [ZYDIS_BROADCAST_MODE_8_TO_16] = 16,
};

static void add_opmasked(const struct zydis_decoded *decoded, const ZydisDecodedOperand *memory,
			 struct x86_instruction *out)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	ZydisInstructionCategory category = instruction->meta.category;
	bool stores = memory->id == 0;
	struct x86_operand *operand =
		add_as(decoded, memory, stores ? TRACERD_WRITE : TRACERD_READ, out);

	if (!stores && reads_despite_mask(instruction))
		return;
	if (category == ZYDIS_CATEGORY_AVX512_4FMAPS || category == ZYDIS_CATEGORY_AVX512_4VNNIW) {
		/* Each lane uses all four elements. */
		x86_mask_operand(out, X86_MASK_OPMASK, instruction->raw.evex.aaa, operand->size);
		operand->lanes = decoded->operands[0].size == 512 ? 16 : 1;
		return;
	}
	x86_mask_operand(out, X86_MASK_OPMASK, instruction->raw.evex.aaa, memory->element_size / 8);
	if (instruction->avx.broadcast.mode != ZYDIS_BROADCAST_MODE_INVALID)
		operand->lanes = broadcast_lanes[instruction->avx.broadcast.mode];
	if (category == ZYDIS_CATEGORY_COMPRESS || category == ZYDIS_CATEGORY_EXPAND)
		operand->form = X86_FORM_PACKED;
}

static void add_stack(const struct zydis_decoded *decoded, const ZydisDecodedOperand *memory,
		      struct x86_instruction *out)
{
	bool named = memory->visibility == ZYDIS_OPERAND_VISIBILITY_EXPLICIT;
	const ZydisDecodedOperand *stack = memory + named;
	struct x86_address address = zydis_address(decoded, memory, out->pc);

	while (stack->type != ZYDIS_OPERAND_TYPE_MEMORY)
		stack++;
	if (stack->actions & ZYDIS_OPERAND_ACTION_MASK_READ) {
		x86_add_pop(out, stack->size / 8, named ? &address : NULL);
		return;
	}
	if (named)
		add_as(decoded, memory, TRACERD_READ, out);
	x86_add_push(out, stack->size / 8);
}

/* Returns false if the category does not decide. */
static bool add_by_category(const struct zydis_decoded *decoded, const ZydisDecodedOperand *memory,
			    struct x86_instruction *out)
{
	switch (decoded->instruction.meta.category) {
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_WIDENOP:
	case ZYDIS_CATEGORY_CLDEMOTE:
		return true;
	case ZYDIS_CATEGORY_PUSH:
	case ZYDIS_CATEGORY_POP:
	case ZYDIS_CATEGORY_CALL:
	case ZYDIS_CATEGORY_RET:
		add_stack(decoded, memory, out);
		return true;
	case ZYDIS_CATEGORY_STRINGOP:
	case ZYDIS_CATEGORY_IOSTRINGOP:
		x86_add_string(out, decoded->instruction.opcode, memory->size / 8,
			       zydis_prefixes(&decoded->instruction));
		return true;
	case ZYDIS_CATEGORY_PREFETCH:
	case ZYDIS_CATEGORY_PREFETCHWT1:
		/* 0f 18 /6 and /7 fetch code, if anything. Zydis 4.0 calls them nops. */
		if (decoded->instruction.opcode != 0x18 || decoded->instruction.raw.modrm.reg < 6)
			add_as(decoded, memory, TRACERD_PREFETCH, out);
		return true;
	default:
		return false;
	}
}

static void add_named(const struct zydis_decoded *decoded, const ZydisDecodedOperand *memory,
		      struct x86_instruction *out)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;

	if (memory->mem.type == ZYDIS_MEMOP_TYPE_VSIB) {
		add_gather(decoded, memory, out);
	} else if (instruction->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX &&
		   instruction->raw.evex.aaa) {
		add_opmasked(decoded, memory, out);
	} else if (!(memory->actions & ZYDIS_OPERAND_ACTION_MASK_READ)) {
		add_as(decoded, memory, TRACERD_WRITE, out);
	} else {
		add_as(decoded, memory, TRACERD_READ, out);
		if (memory->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			x86_add_write_back(out);
	}
	if (instruction->mnemonic == ZYDIS_MNEMONIC_XCHG)
		out->flags |= TRACERD_INSTRUCTION_LOCKED;
}

static void add_by_rule(const struct zydis_decoded *decoded, const ZydisDecodedOperand *memory,
			enum x86_rule rule, struct x86_instruction *out)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;
	struct x86_fields fields = {
		.prefixes = zydis_prefixes(instruction),
		.has_memory = memory,
		.memory_is_first = memory == decoded->operands,
		.stack_word = instruction->operand_width / 8,
		.second = instruction->raw.imm[1].value.u,
	};

	if (instruction->operand_count > 1) {
		fields.first_gpr = zydis_operand_gpr(&decoded->operands[0]);
		fields.second_gpr = zydis_operand_gpr(&decoded->operands[1]);
		if (decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER)
			fields.second = number_of(&decoded->operands[1]);
	}
	if (memory) {
		fields.address = zydis_address(decoded, memory, out->pc);
		fields.size = memory->size / 8;
	}
	x86_apply_rule(out, rule, &fields);
}

void zydis_add_operands(const struct zydis_decoded *decoded, struct x86_instruction *out)
{
	const ZydisDecodedOperand *memory = first_memory(decoded);
	enum x86_rule rule = decoded->instruction.meta.category == ZYDIS_CATEGORY_PADLOCK
				     ? RULE_OPAQUE
				     : rules[decoded->instruction.mnemonic];

	if (rule > RULE_NO_ACCESS)
		add_by_rule(decoded, memory, rule, out);
	else if (!rule && memory && !add_by_category(decoded, memory, out))
		add_named(decoded, memory, out);
}
