/* What every run of one path does, worked out once: its fetches, and then its data accesses. */
#pragma once

#include "proto/block.h"

enum side {
	SIDE_CODE,
	SIDE_DATA,
	SIDE_OTHER, /* anything but one read or write of at most a line's length */
	SIDE_COUNT,
};

struct step {
	uint64_t offset;
	uint32_t last;	  /* the distance to its last byte */
	uint8_t base;	  /* the value to add */
	int8_t base_mask; /* 0 where there is none, so that no step needs a branch */
	uint8_t side;
	bool is_write;
};

/* What only a step that misses needs. */
struct step_detail {
	const struct tracerd_instruction *instruction;
	struct block_operand operand; /* of data */
};

struct plan {
	uint64_t runs;
	uint64_t last_fetch; /* the address of its line */
	uint16_t instructions;
	uint16_t count, fetches, accesses; /* all steps, those of SIDE_CODE, and of SIDE_DATA */
	struct step steps[];
};

/* For the first `length` instructions. `layout` describes `block`. g_free() the result. */
struct plan *plan_new(const struct tracerd_block *block, const struct block *layout, size_t length,
		      uint64_t line_size);

static inline struct step_detail *plan_detail(struct plan *plan, const struct step *step)
{
	return (struct step_detail *)(plan->steps + plan->count) + (step - plan->steps);
}
