#include "common/x86/capstone.h"

#include "common/cleanup.h"

#define EVEX_ESCAPE 0x62
#define TWO_BYTE_ESCAPE 0x0f
#define REX_W 0x08
#define INDIRECT_GROUP 0xff

static const uint8_t specials[X86_INS_ENDING] = {
	[X86_INS_SYSCALL] = X86_SYSCALL,    [X86_INS_INT] = X86_TRAP,
	[X86_INS_INT1] = X86_TRAP,	    [X86_INS_INT3] = X86_TRAP,
	[X86_INS_PUSHF] = X86_PUSHF,	    [X86_INS_PUSHFQ] = X86_PUSHF,
	[X86_INS_POPF] = X86_POPF,	    [X86_INS_POPFQ] = X86_POPF,
	[X86_INS_WRFSBASE] = X86_WRITES_FS, [X86_INS_RDGSBASE] = X86_USES_GS,
	[X86_INS_WRGSBASE] = X86_USES_GS,   [X86_INS_XBEGIN] = X86_XBEGIN,
};

static const bool is_misread[X86_INS_ENDING] = {
	/* Far transfers and far pointers get the wrong sizes. */
	[X86_INS_LCALL] = true,
	[X86_INS_LJMP] = true,
	[X86_INS_RETF] = true,
	[X86_INS_RETFQ] = true,
	[X86_INS_IRET] = true,
	[X86_INS_IRETD] = true,
	[X86_INS_IRETQ] = true,
	[X86_INS_SYSENTER] = true,
	[X86_INS_LFS] = true,
	[X86_INS_LGS] = true,
	[X86_INS_LSS] = true,
	/* A prefix alone. */
	[X86_INS_DATA16] = true,
	[X86_INS_XACQUIRE] = true,
	[X86_INS_XRELEASE] = true,
	/* ud0 and ud1 lose their ModRM byte. */
	[X86_INS_UD0] = true,
#if CS_API_MAJOR < 5
	[X86_INS_UD2B] = true,
#else
	[X86_INS_UD1] = true,
	/* Their operands do not tell what they touch. */
	[X86_INS_BNDCL... X86_INS_BNDSTX] = true,
	[X86_INS_CLDEMOTE] = true,
	[X86_INS_CLZERO] = true,
	[X86_INS_MOVDIR64B] = true,
	[X86_INS_PREFETCHWT1] = true,
#endif
};

/* A handle serves one thread at a time, and Capstone 4 sorts a global table on first use. */
static GMutex lock;
static csh handle;
static cs_insn *current;

static bool run_capstone(const uint8_t *bytes, size_t size, uint64_t pc)
{
	if (!current) {
		if (cs_open(CS_ARCH_X86, CS_MODE_64, &handle) != CS_ERR_OK)
			return false;
		cs_option(handle, CS_OPT_DETAIL, CS_OPT_ON);
		current = cs_malloc(handle);
	}
	return current && cs_disasm_iter(handle, &bytes, &size, &pc, current);
}

/* Returns false if the bytes hold no opcode, or a REX prefix that the CPU ignores. */
static bool read_prefixes(const uint8_t *bytes, size_t size, struct capstone_decoded *out)
{
	const uint8_t *end = bytes + size;

	out->prefixes = (struct x86_prefixes){0};
	out->rex_w = out->ends_in_selector = false;
	for (; bytes < end && x86_prefixes_add(&out->prefixes, *bytes); bytes++)
		out->ends_in_selector = *bytes == X86_PREFIX_OPSIZE || *bytes == X86_PREFIX_REP ||
					*bytes == X86_PREFIX_REPNE;
	if (bytes < end && *bytes >> 4 == 4)
		out->rex_w = *bytes++ & REX_W;
	out->opcode = bytes;
	return bytes < end && *bytes >> 4 != 4 && !x86_prefixes_add(&out->prefixes, *bytes);
}

static bool in_group(cs_group_type group)
{
	return cs_insn_group(handle, current, group);
}

static enum tracerd_branch branch_of(const struct capstone_decoded *decoded)
{
	const cs_x86_op *first = &decoded->detail.operands[0];
	bool direct = decoded->detail.op_count == 1 && first->type == X86_OP_IMM;

	switch (decoded->id) {
	case X86_INS_JMP:
		return direct ? TRACERD_BRANCH_JUMP : TRACERD_BRANCH_INDIRECT_JUMP;
	case X86_INS_CALL:
		return direct ? TRACERD_BRANCH_CALL : TRACERD_BRANCH_INDIRECT_CALL;
	case X86_INS_RET:
		return TRACERD_BRANCH_RETURN;
	case X86_INS_SYSCALL:
		return TRACERD_BRANCH_SYSCALL;
	case X86_INS_INT:
		return (uint8_t)first->imm == X86_I386_SYSCALL_VECTOR ? TRACERD_BRANCH_SYSCALL
								      : TRACERD_BRANCH_NONE;
	case X86_INS_LOOP:
	case X86_INS_LOOPE:
	case X86_INS_LOOPNE:
	case X86_INS_XBEGIN:
		return TRACERD_BRANCH_CONDITIONAL;
	default:
		return in_group(CS_GRP_JUMP) ? TRACERD_BRANCH_CONDITIONAL : TRACERD_BRANCH_NONE;
	}
}

static enum x86_special special_of_destination(const cs_x86_op *destination)
{
	if (destination->type != X86_OP_REG)
		return X86_ORDINARY;
	if (destination->reg == X86_REG_SS)
		return X86_DELAYS_TRAP;
	if (destination->reg == X86_REG_FS)
		return X86_WRITES_FS;
	return destination->reg == X86_REG_GS ? X86_USES_GS : X86_ORDINARY;
}

static enum x86_special special_of(const struct capstone_decoded *decoded,
				   enum tracerd_branch branch)
{
	if (decoded->id == X86_INS_MOV || decoded->id == X86_INS_POP)
		return special_of_destination(&decoded->detail.operands[0]);
	return decoded->id == X86_INS_INT && branch ? X86_INT80 : specials[decoded->id];
}

/* Capstone 4 ignores a size or rep prefix for which it knows no form, and so do its operands. */
static bool has_misread_prefix(const struct capstone_decoded *decoded)
{
	const struct x86_prefixes *prefixes = &decoded->prefixes;
	const uint8_t *opcode = decoded->opcode;

	if (prefixes->operand16 && branch_of(decoded) != TRACERD_BRANCH_NONE)
		return true;
	if (prefixes->operand16 && prefixes->rep && !capstone_is_string(decoded))
		return true;
	if (opcode[0] != TWO_BYTE_ESCAPE || !(prefixes->operand16 || prefixes->rep))
		return false;
	/* Capstone 5 lets the prefix, not REX.W, give these their size. */
	if (decoded->id == X86_INS_BSF || decoded->id == X86_INS_BSR ||
	    decoded->id == X86_INS_MOVBE)
		return decoded->rex_w || !decoded->ends_in_selector;
	/* Instructions newer than Capstone 4, such as ptwrite and rdpid, share these opcodes. */
	if (opcode[1] == 0x01 || opcode[1] == 0xae || opcode[1] == 0xc7)
		return true;
	/* A prefix that selects the instruction is lost unless it is last, and in a long movq. */
	return !decoded->ends_in_selector || (prefixes->rep && decoded->rex_w && opcode[1] == 0x7e);
}

/* ff /3 and ff /5, which Capstone 5 takes for near ones. */
static bool is_far_through_memory(const uint8_t *opcode)
{
	return opcode[0] == INDIRECT_GROUP &&
	       ((opcode[1] >> 3 & 7) == 3 || (opcode[1] >> 3 & 7) == 5);
}

/* The caller holds the lock. */
static bool decode(const uint8_t *bytes, size_t size, uint64_t pc, struct capstone_decoded *out)
{
	size = MIN(size, X86_MAX_LENGTH);
	if (!read_prefixes(bytes, size, out) || *out->opcode == EVEX_ESCAPE ||
	    !run_capstone(bytes, size, pc))
		return false;
	out->id = current->id;
	out->detail = current->detail->x86;
	return !is_misread[out->id] && !is_far_through_memory(out->opcode) &&
	       !has_misread_prefix(out);
}

bool capstone_print(const uint8_t *bytes, size_t size, uint64_t pc, char **out)
{
	LOCK_UNTIL_RETURN(&lock);
	struct capstone_decoded decoded;

	if (!decode(bytes, size, pc, &decoded))
		return false;
	*out = g_strchomp(g_strjoin(" ", current->mnemonic, current->op_str, NULL));
	return true;
}

enum x86_decoded x86_decode_capstone(const uint8_t *bytes, size_t size, uint64_t pc,
				     struct x86_instruction *out)
{
	LOCK_UNTIL_RETURN(&lock);
	struct capstone_decoded decoded;

	if (!decode(bytes, size, pc, &decoded))
		return X86_INVALID;
	x86_instruction_start(out, bytes, current->size, pc);
	out->gprs_used = out->gprs_written = UINT16_MAX;
	out->branch = branch_of(&decoded);
	out->special = special_of(&decoded, out->branch);
	if (out->branch == TRACERD_BRANCH_JUMP || out->branch == TRACERD_BRANCH_CALL ||
	    out->branch == TRACERD_BRANCH_CONDITIONAL)
		out->target = decoded.detail.operands[0].imm;
	if (decoded.prefixes.lock)
		out->flags |= TRACERD_INSTRUCTION_LOCKED;
	capstone_add_operands(&decoded, out);
	x86_instruction_finish(out);
	return X86_DECODED;
}
