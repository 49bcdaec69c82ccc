/*
 * A block describes instructions once. Each run of it then needs only a few 64-bit values, from
 * which every address follows. A block goes on past branches that are not taken, so a run covers
 * its first n instructions and carries the values of those alone.
 */
#pragma once

#include "proto/tracerd.h"

#include <stdbool.h>

/* Of the instructions and system calls in our traces, as uname(1) names it. */
#define TRACE_ARCHITECTURE "x86_64"
#define USER_SPACE_END (UINT64_C(1) << 56) /* with five levels of page tables */

#define BLOCK_MAX_INSTRUCTIONS 64
#define BLOCK_MAX_VALUES 31
/* An enter at nesting level 31 has 62. */
#define INSTRUCTION_MAX_OPERANDS 64
#define BLOCK_MAX_OPERANDS 256
/* A masked operand of 64 bytes with every other byte active has 32 runs; enter has 62 accesses. */
#define INSTRUCTION_MAX_ACCESSES 64
#define BLOCK_NO_VALUE 0xff
#define OPERAND_MAX_DATA 64

/* Below, A is values[base] + offset (the offset alone without a base), and X is values[extra]. */
enum operand_shape {
	/* `size` bytes at A. */
	SHAPE_FIXED,
	/* X bytes at A; none if X is 0. */
	SHAPE_RANGE,
	/* A rep over elements of `size` bytes, whose pointer moved from A to X + offset. */
	SHAPE_STRING,
	/* `elements` of `size` bytes at A. Bit i < `lanes` of X selects element i % `elements`. */
	SHAPE_MASKED,
	/* As many elements of `size` bytes at A as X has bits set among its low `lanes`. */
	SHAPE_PACKED,
	/*
	 * For each bit i < `lanes` of X, `size` bytes at A + index[i] * `scale`. The signed
	 * indices, `index_size` bytes each, are packed in the values that follow X.
	 */
	SHAPE_GATHER,
	/* The `size` bytes that hold bit X from A, X being a signed number of `size` bytes. */
	SHAPE_BIT,
};

struct block_operand {
	uint64_t offset;
	uint32_t size;
	uint8_t kind; /* TRACERD_READ, TRACERD_WRITE, TRACERD_PREFETCH or TRACERD_FLUSH */
	uint8_t shape;
	uint8_t base, extra;
	uint8_t lanes, elements, scale, index_size;
	uint8_t data; /* plus 1: the first of the values that hold what it reads or writes; or 0 */
};

struct block_instruction {
	uint64_t pc;
	uint64_t target;
	uint8_t branch, flags, length;
	uint8_t bytes[15];
	/* How many operands and values the block has up to and including this instruction. */
	uint16_t operands_end;
	uint8_t values_end;
	uint32_t new_mapping; /* from here on; 0 if it stays the same */
};

struct block {
	uint32_t mapping; /* id, or 0; until an instruction has a new one */
	uint32_t count;
	struct block_instruction instructions[BLOCK_MAX_INSTRUCTIONS];
	struct block_operand operands[BLOCK_MAX_OPERANDS];
};

/* The mapping of one instruction. */
uint32_t block_mapping_at(const struct block *block, unsigned index);

/* Fills all of each record but its instruction, and returns how many there are. */
size_t block_operand_expand(const struct block_operand *operand, const uint64_t *values,
			    struct tracerd_record *out);

/* Of an operand's data: all its elements, active or not, or one of a rep. */
static inline uint64_t operand_data_size(const struct block_operand *operand)
{
	return (uint64_t)operand->size *
	       (operand->shape == SHAPE_MASKED ? operand->elements
		: operand->shape == SHAPE_PACKED || operand->shape == SHAPE_GATHER ? operand->lanes
										   : 1);
}

static inline unsigned operand_data_words(const struct block_operand *operand)
{
	return operand->data ? (operand_data_size(operand) + 7) / sizeof(uint64_t) : 0;
}

/* Where in those bytes this access of the operand has its own. */
size_t operand_data_offset(const struct block_operand *operand, const uint64_t *values,
			   const struct tracerd_record *access);

/*
 * Engines hand runs to the writer as words: a run word, then its values. A path is a block up to
 * one of its instructions. Path 0 is a stamp, whose values are the time and the CPU. One whose time
 * is 0 is blank, and says nothing.
 */
#define RUN_VALUE_BITS 5
#define RUN_STAMP UINT64_C(2)
#define STAMP_WORDS 3
/* As rdtscp gives it on Linux: the node is above these bits. All ones means unknown. */
#define STAMP_CPU_BITS 12

static inline uint32_t stamp_cpu(uint64_t word)
{
	return word & ((1U << STAMP_CPU_BITS) - 1);
}

static inline uint64_t run_word(uint64_t path, unsigned values)
{
	return path << RUN_VALUE_BITS | values;
}

static inline uint64_t run_path(uint64_t word)
{
	return word >> RUN_VALUE_BITS;
}

static inline unsigned run_values(uint64_t word)
{
	return word & ((1U << RUN_VALUE_BITS) - 1);
}
