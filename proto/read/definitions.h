/* The threads, mappings, blocks and notes of a trace so far. */
#pragma once

#include "proto/read/context.h"
#include "proto/read/extents.h"
#include "proto/reader.h"

/* How to make one wanted record of a block, or all those of an operand that varies. */
struct step {
	uint64_t offset;
	union {
		const struct tracerd_instruction *instruction;
		const struct special_step *special; /* if kind is STEP_SPECIAL */
	};
	uint32_t size;
	uint8_t kind;
	uint8_t base;
	int8_t base_mask; /* 0 where there is no base, so that none needs a branch */
};

#define STEP_SPECIAL UINT8_MAX

struct special_step {
	const struct tracerd_instruction *instruction;
	struct block_operand operand;
	bool is_wanted; /* else its accesses are only checked */
};

struct kept_block {
	struct tracerd_block public;
	struct span bytes; /* of its definition; only with WANT_RUNS */
};

struct path {
	const struct tracerd_block *block;
	const struct step *steps;
	uint64_t pc; /* the block's first */
	uint16_t step_count;
	uint16_t row;
	uint8_t length, values, opaque;
	bool has_special;
};

struct thread_identity {
	uint32_t pid, tid, space;
};

struct definitions {
	struct context *context;
	uint32_t want;
	ARRAY(struct thread_identity) threads;
	ARRAY(const struct tracerd_mapping *) mappings;
	ARRAY(struct path) paths; /* from path 1 */
	ARRAY(const struct note *) notes_in_order;
	struct table instructions, notes;
	struct extents extents;
	uint32_t spaces, blocks, rows;
	change_guard *guard;
	void *guard_context;
};

void definitions_init(struct definitions *definitions, struct context *context, uint32_t want);
/* Takes the section of the chunk at this offset. */
void definitions_add(struct definitions *definitions, struct span section, uint64_t offset);
