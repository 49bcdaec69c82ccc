/* One decoded instruction and the memory that it names. Both decoders fill the same type. */
#pragma once

#include "proto/block.h"

#define X86_MAX_LENGTH 15

/* In encoding order. */
enum x86_gpr {
	X86_RAX,
	X86_RCX,
	X86_RDX,
	X86_RBX,
	X86_RSP,
	X86_RBP,
	X86_RSI,
	X86_RDI,
	X86_R8,
	X86_R9,
	X86_R10,
	X86_R11,
	X86_R12,
	X86_R13,
	X86_R14,
	X86_R15,
	X86_GPR_COUNT,
	X86_NO_GPR = 0xff,
};

enum x86_segment {
	X86_SEGMENT_NONE,
	X86_SEGMENT_FS,
	X86_SEGMENT_GS,
};

/*
 * Segment base + (base + index * scale + displacement), from the registers before the instruction
 * runs; the bracket is cut to 32 bits if address32. A rip-relative one has no base and the absolute
 * address as its displacement.
 */
struct x86_address {
	uint64_t displacement;
	uint8_t base, index, scale, segment;
	bool address32;
};

static inline struct x86_address x86_indexed(uint8_t base, uint8_t index, uint64_t displacement)
{
	return (struct x86_address){displacement, base, index, .scale = 1};
}

static inline struct x86_address x86_based(uint8_t base, uint64_t displacement)
{
	return x86_indexed(base, X86_NO_GPR, displacement);
}

static inline bool x86_has_no_register(const struct x86_address *address)
{
	return address->base == X86_NO_GPR && address->index == X86_NO_GPR;
}

/* Which bytes an operand covers, from its address. */
enum x86_form {
	X86_FORM_PLAIN,	 /* `size` bytes */
	X86_FORM_STRING, /* a rep over elements of `size` bytes */
	X86_FORM_MASKED, /* as SHAPE_MASKED */
	X86_FORM_PACKED, /* as SHAPE_PACKED */
	X86_FORM_GATHER, /* the indices are in vector `reg`, and the address has their scale */
	X86_FORM_BIT,	 /* the bit offset is in general register `reg` */
	X86_FORM_XLAT,	 /* one byte, indexed by al */
	X86_FORM_LINE,	 /* the aligned `size` bytes around the address */
	X86_FORM_XSAVE,
	X86_FORM_XSAVE_COMPACTED,
	X86_FORM_XRSTOR,
};

enum x86_mask_type {
	X86_MASK_NONE,
	X86_MASK_OPMASK,
	X86_MASK_VECTOR, /* the sign of each element */
	X86_MASK_MMX,	 /* the sign of each byte */
};

struct x86_operand {
	struct x86_address address;
	uint16_t size; /* of one element, in the forms that have elements */
	uint8_t kind;  /* TRACERD_READ, TRACERD_WRITE, TRACERD_PREFETCH or TRACERD_FLUSH */
	uint8_t form;
	uint8_t mask_type, mask_reg;
	uint8_t lanes, elements;
	uint8_t reg, index_size;
};

/* Instructions that an engine cannot simply run. */
enum x86_special {
	X86_ORDINARY,
	X86_SYSCALL,
	X86_INT80,
	X86_TRAP, /* int3, int1, int n: a signal follows, with the pc after the instruction */
	X86_PUSHF,
	X86_POPF,
	X86_WRITES_FS,	 /* wrfsbase, mov fs, pop fs, lfs */
	X86_USES_GS,	 /* a gs: access, rdgsbase, wrgsbase, mov gs, pop gs, lgs */
	X86_DELAYS_TRAP, /* mov ss: the CPU reports no single step for it */
	X86_XBEGIN,
	X86_FAR_BRANCH, /* far jump, call and return, iret, sysenter; a 16-bit near branch */
};

struct x86_instruction {
	uint64_t pc;
	uint64_t target; /* of a direct branch */
	uint8_t length;
	uint8_t bytes[X86_MAX_LENGTH];
	uint8_t branch; /* enum tracerd_branch */
	uint8_t flags;	/* enum tracerd_instruction_flag */
	uint8_t special;

	/* Only x86_decode_zydis() fills this group. Register sets have one bit for each x86_gpr. */
	uint16_t gprs_used; /* read or written in any way, or part of an address, a nop's too */
	uint16_t gprs_written;
	/* Where the displacement of a rip-relative operand starts, also in lea and nop; or 0. */
	uint8_t rip_displacement_at;
	/* It sets all six arithmetic flags without reading any, and cannot fault. */
	bool overwrites_flags;
	/* A written register whose new value is `derived_value`, as lea computes it; or none. */
	uint8_t derived_gpr;
	struct x86_address derived_value;

	uint8_t operand_count;
	struct x86_operand operands[INSTRUCTION_MAX_OPERANDS]; /* in the order of their accesses */
};

static inline bool x86_is_call(enum tracerd_branch branch)
{
	return branch == TRACERD_BRANCH_CALL || branch == TRACERD_BRANCH_INDIRECT_CALL;
}

static inline bool x86_is_indirect(enum tracerd_branch branch)
{
	return branch == TRACERD_BRANCH_INDIRECT_JUMP || branch == TRACERD_BRANCH_INDIRECT_CALL ||
	       branch == TRACERD_BRANCH_RETURN;
}

/* Whether the CPU can be interrupted with the instruction half done. */
static inline bool x86_is_interruptible(uint8_t instruction_flags)
{
	return instruction_flags & (TRACERD_INSTRUCTION_REP | TRACERD_INSTRUCTION_GATHER);
}

enum x86_decoded {
	X86_DECODED,
	X86_TRUNCATED, /* more bytes might make an instruction */
	X86_INVALID,
};

/* Capstone, with Zydis for EVEX and for what Capstone rejects. All three are thread-safe. */
enum x86_decoded x86_decode(const uint8_t *bytes, size_t size, uint64_t pc,
			    struct x86_instruction *out);
enum x86_decoded x86_decode_capstone(const uint8_t *bytes, size_t size, uint64_t pc,
				     struct x86_instruction *out);
enum x86_decoded x86_decode_zydis(const uint8_t *bytes, size_t size, uint64_t pc,
				  struct x86_instruction *out);

/* Intel syntax. The caller frees it. */
char *x86_disassemble(const uint8_t *bytes, size_t size, uint64_t pc);
