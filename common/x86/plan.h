/*
 * Builds a trace block from instructions, and says which values a run of it must supply. The step
 * engine takes those from registers; the translator emits code that logs them.
 */
#pragma once

#include "common/x86/state.h"
#include "common/x86/sum.h"

enum x86_source {
	X86_SOURCE_ADDRESS, /* `address`; a plain register is one with only a base */
	X86_SOURCE_OPMASK,  /* k`reg`, of which the low `width` bits count */
	/* The signs of the `element_size`-byte elements in vector `reg`'s low `width` bytes. */
	X86_SOURCE_VECTOR_SIGNS,
	/* Word `word` of vector `reg`. Words 0 to `width` / 8 - 1 are consecutive values. */
	X86_SOURCE_VECTOR_WORD,
	X86_SOURCE_DATA, /* that no register has; the engine finds it as data.h says */
	/* This and all later sources are rare, and only x86_plan_evaluate() needs to know them. */
	X86_SOURCE_FIRST_RARE,
	X86_SOURCE_SEGMENTED_ADDRESS32 = X86_SOURCE_FIRST_RARE,
	X86_SOURCE_XLAT_ADDRESS,
	X86_SOURCE_LINE_ADDRESS, /* rounded down to `width` */
	X86_SOURCE_BIT_ADDRESS,	 /* of the `element_size` bytes that hold the bit in GPR `reg` */
	X86_SOURCE_LANE_ADDRESS, /* of lane `word`; vector `reg` has `element_size`-byte indices */
	X86_SOURCE_MMX_SIGNS,
	X86_SOURCE_XSAVE_EXTENT,
	X86_SOURCE_XSAVE_COMPACTED_EXTENT,
	X86_SOURCE_XRSTOR_EXTENT,
};

struct x86_value {
	struct x86_address address;
	uint8_t source;
	uint8_t reg, width, element_size, word;
	bool is_legacy; /* the vector's instruction is older than AVX */
	/* Taken once the instruction has run, as a rep's end or a load's data is. Never rare. */
	bool after;
};

struct x86_plan {
	struct block block;
	/* An instruction's `after` values follow its others. */
	struct x86_value values[BLOCK_MAX_VALUES];

	/* The planner's own. */
	struct x86_sums registers;
	struct x86_sum value_sums[BLOCK_MAX_VALUES];
	uint32_t reusable; /* a bit for each value that has a sum */
};

void x86_plan_start(struct x86_plan *plan, uint32_t mapping);

/*
 * Adds the instruction that runs next, or returns false and changes nothing if the block has no
 * room. A first instruction always fits. Values of earlier instructions are reused where the
 * registers are known to differ from them by a constant, which needs x86_decode_zydis(). A rep,
 * gather or scatter, and one with a rare source, never reuses a value.
 */
bool x86_plan_add(struct x86_plan *plan, const struct x86_instruction *instruction);

/* Whether each value would grow by a stride of its own, if the block ran again and again. */
bool x86_plan_has_strides(const struct x86_plan *plan);

/* Whether x86_plan_evaluate() needs state->xsave for these values. */
bool x86_values_need_xsave(const struct x86_value *values, size_t count);

/*
 * Sets out[i] for each of one instruction's values whose `after` matches. Returns false if memory
 * that it needs cannot be read, in which case the instruction is about to fault.
 */
bool x86_plan_evaluate(const struct x86_value *values, size_t count, bool after,
		       const struct x86_state *state, uint64_t *out);

/*
 * The accesses that the instruction will make from this state. A rep is taken to run to its full
 * count, in the direction that rflags gives. out has room for INSTRUCTION_MAX_ACCESSES.
 */
size_t x86_accesses(const struct x86_instruction *instruction, const struct x86_state *state,
		    uint64_t rflags, struct tracerd_record *out);
