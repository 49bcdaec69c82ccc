/* What every run of one path does, worked out once: its fetches, and then its data accesses. */
#pragma once

#include "proto/block.h"

#include <glib.h>

enum action {
	ACTION_FETCH = TRACERD_INSTR,
	ACTION_READ = TRACERD_READ,
	ACTION_WRITE = TRACERD_WRITE,
	ACTION_OTHER, /* an operand that is not one read or write of at most a line */
	ACTION_COUNT,
};

struct step {
	union {
		uint64_t offset;
		const struct block_operand *operand; /* for ACTION_OTHER */
	};
	uint32_t instruction; /* its index */
	uint8_t action;
	uint8_t last;	  /* the distance to its last byte */
	uint8_t base;	  /* the value to add to the offset */
	int8_t base_mask; /* 0 where there is none, so that no step needs a branch */
};

struct plan {
	uint64_t runs;
	uint16_t instructions;
	uint16_t steps, fetches, accesses; /* the accesses leave out ACTION_OTHER */
	struct step step[];
};

static inline uint64_t step_address(const struct step *step, const uint64_t *values)
{
	return step->offset + (values[step->base] & (uint64_t)(int64_t)step->base_mask);
}

/* Plans lie close together, in the order in which their paths first ran. Start with a line size. */
struct planner {
	uint64_t line_size;
	char *next;
	size_t left;
};

/* For the first `length` instructions. `layout` describes `block`. */
struct plan *planner_add(struct planner *planner, const struct tracerd_block *block,
			 const struct block *layout, size_t length);
