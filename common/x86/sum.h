/*
 * What is known of registers inside a block, before it runs. Each is a constant plus multiples of
 * unknowns, modulo 2^64. Two addresses with the same terms differ by a constant, so one logged
 * value gives both.
 */
#pragma once

#include "common/x86/instruction.h"

/* Enough for a segment base, a base and an index. */
#define SUM_MAX_TERMS 3

struct x86_sum {
	uint64_t constant;
	/* By falling unknown. Unused terms are all zero. */
	struct x86_term {
		uint16_t unknown, factor;
	} terms[SUM_MAX_TERMS];
};

struct x86_sums {
	struct x86_sum gprs[X86_GPR_COUNT];
	struct x86_sum fs_base, gs_base;
	uint16_t unknowns;
};

/* Nothing is known. */
void x86_sums_start(struct x86_sums *sums);
/* Moves on to the state after the instruction. */
void x86_sums_step(struct x86_sums *sums, const struct x86_instruction *instruction);
/* Returns false if no sum can express the address. */
bool x86_sums_address(const struct x86_sums *sums, const struct x86_address *address,
		      struct x86_sum *out);
/*
 * Makes each register of the address that is not a constant a new unknown, after which
 * x86_sums_address() can express it unless it is cut to 32 bits.
 */
void x86_sums_simplify(struct x86_sums *sums, const struct x86_address *address);

static inline bool x86_sum_is_constant(const struct x86_sum *sum)
{
	return sum->terms[0].unknown == 0;
}

bool x86_sum_same_terms(const struct x86_sum *a, const struct x86_sum *b);
/*
 * Whether a sum would grow by the same amount each time, if the instructions so far ran again and
 * again.
 */
bool x86_sum_has_stride(const struct x86_sums *sums, const struct x86_sum *sum);
