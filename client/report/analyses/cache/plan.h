/* What every run of one path does, worked out once: its fetches, and then its data accesses. */
#pragma once

#include "proto/block.h"

#include <glib.h>

/* A longer access is ACTION_OTHER. */
#define STEP_MAX_SIZE 64

enum action {
	ACTION_READ = TRACERD_READ,
	ACTION_WRITE = TRACERD_WRITE,
	ACTION_MODIFY, /* a read, and then a write of the same bytes */
	ACTION_OTHER,  /* an operand that is not one read or write of at most a line */
};

struct fetch {
	uint64_t line;
	uint32_t instruction; /* its index */
	uint16_t hint;	      /* store_hint_index() of the line */
	bool is_in_same_page; /* as the fetch before */
};

struct step {
	union {
		uint64_t offset;
		const struct block_operand *operand; /* for ACTION_OTHER */
	};
	uint32_t instruction;
	uint8_t action;
	int8_t room;	  /* STEP_MAX_SIZE less its size; -1 for ACTION_OTHER */
	uint8_t base;	  /* the value to add to the offset */
	int8_t base_mask; /* 0 where there is none, so that no step needs a branch */
};

/* The steps follow the fetches. */
struct plan {
	uint64_t runs;
	uint16_t instructions;
	uint16_t fetches, steps, accesses; /* the accesses leave out ACTION_OTHER */
	struct fetch fetch[];
};

static inline struct step *plan_steps(struct plan *plan)
{
	return (struct step *)(plan->fetch + plan->fetches);
}

static inline uint64_t step_address(const struct step *step, const uint64_t *values)
{
	return step->offset + (values[step->base] & (uint64_t)(int64_t)step->base_mask);
}

/* Plans lie close together, in the order in which their paths first ran. Start with the sizes. */
struct planner {
	uint64_t line_size, page_size;
	char *next;
	size_t left;
};

/* For the first `length` instructions. `layout` describes `block`. */
struct plan *planner_add(struct planner *planner, const struct tracerd_block *block,
			 const struct block *layout, size_t length);
