#include "common/x86/zydis.h"

static const uint8_t specials[ZYDIS_MNEMONIC_MAX_VALUE + 1] = {
	[ZYDIS_MNEMONIC_SYSCALL] = X86_SYSCALL,	    [ZYDIS_MNEMONIC_INT] = X86_TRAP,
	[ZYDIS_MNEMONIC_INT1] = X86_TRAP,	    [ZYDIS_MNEMONIC_INT3] = X86_TRAP,
	[ZYDIS_MNEMONIC_PUSHF] = X86_PUSHF,	    [ZYDIS_MNEMONIC_PUSHFQ] = X86_PUSHF,
	[ZYDIS_MNEMONIC_POPF] = X86_POPF,	    [ZYDIS_MNEMONIC_POPFQ] = X86_POPF,
	[ZYDIS_MNEMONIC_WRFSBASE] = X86_WRITES_FS,  [ZYDIS_MNEMONIC_LFS] = X86_WRITES_FS,
	[ZYDIS_MNEMONIC_RDGSBASE] = X86_USES_GS,    [ZYDIS_MNEMONIC_WRGSBASE] = X86_USES_GS,
	[ZYDIS_MNEMONIC_LGS] = X86_USES_GS,	    [ZYDIS_MNEMONIC_XBEGIN] = X86_XBEGIN,
	[ZYDIS_MNEMONIC_IRET] = X86_FAR_BRANCH,	    [ZYDIS_MNEMONIC_IRETD] = X86_FAR_BRANCH,
	[ZYDIS_MNEMONIC_IRETQ] = X86_FAR_BRANCH,    [ZYDIS_MNEMONIC_UIRET] = X86_FAR_BRANCH,
	[ZYDIS_MNEMONIC_SYSENTER] = X86_FAR_BRANCH,
};

static ZydisDecoder decoder;
/* An operand-size prefix makes a near branch 16 bits wide on AMD; Intel ignores it. */
static bool has_narrow_branches;

__attribute__((constructor)) static void start_decoder(void)
{
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	/* Linux has not enabled MPX since 5.6, so its instructions are nops. */
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MPX, ZYAN_FALSE);
	__builtin_cpu_init();
	has_narrow_branches = !__builtin_cpu_is("intel");
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_AMD_BRANCHES, has_narrow_branches);
}

/* Zydis 4.0 accepts Knights Corner's VEX instructions even when that mode is off. */
static bool is_knights_corner(const ZydisDecodedInstruction *instruction)
{
	return instruction->meta.isa_ext == ZYDIS_ISA_EXT_KNC ||
	       instruction->meta.isa_ext == ZYDIS_ISA_EXT_KNCE ||
	       instruction->meta.isa_ext == ZYDIS_ISA_EXT_KNCV;
}

/* Zydis's AMD mode narrows only the branches whose length changes. */
static void narrow_branch(struct zydis_decoded *decoded)
{
	ZydisDecodedInstruction *instruction = &decoded->instruction;
	bool is_near = instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_SHORT ||
		       instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_NEAR;

	if (!is_near || !zydis_prefixes(instruction).operand16 || instruction->raw.rex.W)
		return;
	instruction->operand_width = 16;
	for (unsigned i = 0; i < instruction->operand_count; i++)
		decoded->operands[i].size = 16;
}

enum x86_decoded zydis_decode(const uint8_t *bytes, size_t size, struct zydis_decoded *out)
{
	ZydisDecoderContext context;
	ZyanStatus status =
		ZydisDecoderDecodeInstruction(&decoder, &context, bytes, size, &out->instruction);

	if (size == 0 || status == ZYDIS_STATUS_NO_MORE_DATA)
		return X86_TRUNCATED;
	if (ZYAN_FAILED(status) || is_knights_corner(&out->instruction))
		return X86_INVALID;
	status = ZydisDecoderDecodeOperands(&decoder, &context, &out->instruction, out->operands,
					    out->instruction.operand_count);
	if (ZYAN_FAILED(status))
		return X86_INVALID;
	if (has_narrow_branches)
		narrow_branch(out);
	return X86_DECODED;
}

static enum tracerd_branch branch_of(const ZydisDecodedInstruction *instruction)
{
	bool direct = instruction->raw.imm[0].is_relative;

	switch (instruction->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return direct ? TRACERD_BRANCH_JUMP : TRACERD_BRANCH_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		return direct ? TRACERD_BRANCH_CALL : TRACERD_BRANCH_INDIRECT_CALL;
	case ZYDIS_MNEMONIC_RET:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_UIRET:
		return TRACERD_BRANCH_RETURN;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
		return TRACERD_BRANCH_SYSCALL;
	case ZYDIS_MNEMONIC_INT:
		return instruction->raw.imm[0].value.u == X86_I386_SYSCALL_VECTOR
			       ? TRACERD_BRANCH_SYSCALL
			       : TRACERD_BRANCH_NONE;
	default:
		return direct ? TRACERD_BRANCH_CONDITIONAL : TRACERD_BRANCH_NONE;
	}
}

static enum x86_special special_of_destination(const ZydisDecodedOperand *destination)
{
	if (destination->type != ZYDIS_OPERAND_TYPE_REGISTER)
		return X86_ORDINARY;
	switch (destination->reg.value) {
	case ZYDIS_REGISTER_FS:
		return X86_WRITES_FS;
	case ZYDIS_REGISTER_GS:
		return X86_USES_GS;
	case ZYDIS_REGISTER_SS:
		return X86_DELAYS_TRAP;
	default:
		return X86_ORDINARY;
	}
}

static enum x86_special special_of(const struct zydis_decoded *decoded, enum tracerd_branch branch)
{
	const ZydisDecodedInstruction *instruction = &decoded->instruction;

	if (instruction->mnemonic == ZYDIS_MNEMONIC_MOV ||
	    instruction->mnemonic == ZYDIS_MNEMONIC_POP)
		return special_of_destination(&decoded->operands[0]);
	if (instruction->mnemonic == ZYDIS_MNEMONIC_INT && branch)
		return X86_INT80;
	if (specials[instruction->mnemonic])
		return specials[instruction->mnemonic];
	if (branch != TRACERD_BRANCH_NONE &&
	    (instruction->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	     instruction->operand_width == 16))
		return X86_FAR_BRANCH;
	return X86_ORDINARY;
}

enum x86_decoded x86_decode_zydis(const uint8_t *bytes, size_t size, uint64_t pc,
				  struct x86_instruction *out)
{
	struct zydis_decoded decoded;
	const ZydisDecodedInstruction *instruction = &decoded.instruction;
	enum x86_decoded result = zydis_decode(bytes, size, &decoded);

	if (result != X86_DECODED)
		return result;
	x86_instruction_start(out, bytes, instruction->length, pc);
	out->branch = branch_of(instruction);
	out->special = special_of(&decoded, out->branch);
	if (instruction->raw.imm[0].is_relative)
		out->target = pc + instruction->length + instruction->raw.imm[0].value.u;
	if (out->special == X86_FAR_BRANCH)
		out->target = (uint16_t)out->target;
	if (instruction->attributes & ZYDIS_ATTRIB_HAS_LOCK)
		out->flags |= TRACERD_INSTRUCTION_LOCKED;
	zydis_add_operands(&decoded, out);
	zydis_describe_registers(&decoded, out);
	x86_instruction_finish(out);
	return X86_DECODED;
}
