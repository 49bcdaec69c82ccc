#include "proto/format/block_bytes.h"

#include <string.h>

/* An instruction's first byte is its length, and which of the rarer fields follow. */
enum {
	LENGTH_MASK = 0x0f,
	HAS_PC = 1 << 4,
	HAS_BRANCH_AND_FLAGS = 1 << 5,
	HAS_TARGET = 1 << 6,
	HAS_MAPPING = 1 << 7,
};

#define SHAPE_SHIFT 3
#define HAS_DATA 0x80
/* Above the largest save area, and the largest element of a vector or a rep. */
#define MAX_FIXED_SIZE (1 << 16)
#define MAX_ELEMENT_SIZE 64

static bool operand_is_valid(const struct block_operand *operand, unsigned values)
{
	if (operand->kind < TRACERD_READ || operand->kind > TRACERD_FLUSH)
		return false;
	if (operand->base != BLOCK_NO_VALUE && operand->base >= values)
		return false;
	if (operand->shape != SHAPE_FIXED && operand->extra >= values)
		return false;
	if (operand->shape != SHAPE_RANGE && !operand->size)
		return false;
	if (operand->shape != SHAPE_RANGE &&
	    operand->size > (operand->shape == SHAPE_FIXED ? MAX_FIXED_SIZE : MAX_ELEMENT_SIZE))
		return false;
	if (operand->data &&
	    (operand->shape == SHAPE_RANGE || operand_data_size(operand) > OPERAND_MAX_DATA ||
	     operand->data - 1 + operand_data_words(operand) > values))
		return false;

	switch (operand->shape) {
	case SHAPE_FIXED:
	case SHAPE_RANGE:
	case SHAPE_STRING:
		return true;
	case SHAPE_MASKED:
		return operand->lanes <= 64 && operand->elements && operand->elements <= 64;
	case SHAPE_PACKED:
		return operand->lanes <= 64;
	case SHAPE_GATHER:
		return (operand->index_size == 4 || operand->index_size == 8) &&
		       operand->lanes * operand->index_size <= (values - operand->extra - 1) * 8;
	case SHAPE_BIT:
		return operand->size == 2 || operand->size == 4 || operand->size == 8;
	default:
		return false;
	}
}

bool block_is_valid(const struct block *block)
{
	unsigned operand = 0, values = 0;

	if (!block->count || block->count > BLOCK_MAX_INSTRUCTIONS)
		return false;
	for (unsigned i = 0; i < block->count; i++) {
		const struct block_instruction *instruction = &block->instructions[i];

		if (instruction->length > sizeof(instruction->bytes) ||
		    instruction->values_end < values ||
		    instruction->values_end > BLOCK_MAX_VALUES ||
		    instruction->operands_end < operand ||
		    instruction->operands_end > operand + INSTRUCTION_MAX_OPERANDS ||
		    instruction->operands_end > BLOCK_MAX_OPERANDS)
			return false;
		values = instruction->values_end;
		for (; operand < instruction->operands_end; operand++)
			if (!operand_is_valid(&block->operands[operand], values))
				return false;
	}
	return true;
}

bool block_has_mappings_up_to(const struct block *block, size_t last)
{
	for (unsigned i = 0; i < block->count; i++)
		if (block->instructions[i].new_mapping > last)
			return false;
	return block->mapping <= last;
}

static uint8_t *put_operand(uint8_t *out, const struct block_operand *operand, uint64_t pc)
{
	*out++ = operand->kind | operand->shape << SHAPE_SHIFT | (operand->data ? HAS_DATA : 0);
	out = put_varint(out, operand->size);
	*out++ = operand->base;
	out = put_varint(out, zigzag(operand->offset - (operand->base == BLOCK_NO_VALUE ? pc : 0)));
	if (operand->shape != SHAPE_FIXED) {
		*out++ = operand->extra;
		*out++ = operand->lanes;
		*out++ = operand->elements;
		*out++ = operand->scale;
		*out++ = operand->index_size;
	}
	if (operand->data)
		*out++ = operand->data - 1;
	return out;
}

static struct block_operand take_operand(struct span *span, uint64_t pc)
{
	uint8_t first = take_byte(span);
	struct block_operand operand = {
		.kind = first & ((1 << SHAPE_SHIFT) - 1),
		.shape = (first & ~HAS_DATA) >> SHAPE_SHIFT,
	};

	operand.size = take_at_most(span, UINT32_MAX);
	operand.base = take_byte(span);
	operand.offset = unzigzag(take_varint(span)) + (operand.base == BLOCK_NO_VALUE ? pc : 0);
	if (operand.shape != SHAPE_FIXED) {
		operand.extra = take_byte(span);
		operand.lanes = take_byte(span);
		operand.elements = take_byte(span);
		operand.scale = take_byte(span);
		operand.index_size = take_byte(span);
	}
	if (first & HAS_DATA)
		operand.data = 1 + take_at_most(span, BLOCK_MAX_VALUES);
	return operand;
}

static uint8_t *put_instruction(uint8_t *out, const struct block_instruction *instruction,
				uint64_t expected_pc)
{
	uint8_t first = instruction->length | (instruction->pc != expected_pc ? HAS_PC : 0) |
			(instruction->branch || instruction->flags ? HAS_BRANCH_AND_FLAGS : 0) |
			(instruction->target ? HAS_TARGET : 0) |
			(instruction->new_mapping ? HAS_MAPPING : 0);

	*out++ = first;
	if (first & HAS_PC)
		out = put_varint(out, zigzag(instruction->pc - expected_pc));
	out = mempcpy(out, instruction->bytes, instruction->length);
	if (first & HAS_BRANCH_AND_FLAGS) {
		*out++ = instruction->branch;
		*out++ = instruction->flags;
	}
	if (first & HAS_TARGET)
		out = put_varint(out, zigzag(instruction->target - instruction->pc));
	if (first & HAS_MAPPING)
		out = put_varint(out, instruction->new_mapping);
	return out;
}

static struct block_instruction take_instruction(struct span *span, uint64_t expected_pc)
{
	uint8_t first = take_byte(span);
	struct block_instruction instruction = {.pc = expected_pc, .length = first & LENGTH_MASK};

	if (first & HAS_PC)
		instruction.pc += unzigzag(take_varint(span));
	for (unsigned i = 0; i < instruction.length; i++)
		instruction.bytes[i] = take_byte(span);
	if (first & HAS_BRANCH_AND_FLAGS) {
		instruction.branch = take_byte(span);
		instruction.flags = take_byte(span);
	}
	if (first & HAS_TARGET)
		instruction.target = instruction.pc + unzigzag(take_varint(span));
	if (first & HAS_MAPPING)
		instruction.new_mapping = take_at_most(span, UINT32_MAX);
	return instruction;
}

uint8_t *put_block(uint8_t *out, const struct block *block, unsigned first)
{
	unsigned operand = first ? block->instructions[first - 1].operands_end : 0;
	unsigned values = 0;
	uint64_t next_pc = 0;

	out = put_varint(out, block_mapping_at(block, first));
	*out++ = block->count - first;
	for (unsigned i = first; i < block->count; i++) {
		const struct block_instruction *instruction = &block->instructions[i];

		out = put_instruction(out, instruction, next_pc);
		out = put_varint(out, (instruction->operands_end - operand) << RUN_VALUE_BITS |
					      (instruction->values_end - values));
		for (; operand < instruction->operands_end; operand++)
			out = put_operand(out, &block->operands[operand], instruction->pc);
		values = instruction->values_end;
		next_pc = instruction->pc + instruction->length;
	}
	return out;
}

bool take_block(struct span *span, struct block *block)
{
	unsigned operand = 0, values = 0;
	uint64_t next_pc = 0;

	block->mapping = take_at_most(span, UINT32_MAX);
	block->count = take_at_most(span, BLOCK_MAX_INSTRUCTIONS);
	for (unsigned i = 0; i < block->count; i++) {
		struct block_instruction *instruction = &block->instructions[i];

		*instruction = take_instruction(span, next_pc);

		uint64_t counts = take_varint(span);
		uint64_t operands_end = operand + (counts >> RUN_VALUE_BITS);

		values += counts & BLOCK_MAX_VALUES;
		if (operands_end > BLOCK_MAX_OPERANDS || values > BLOCK_MAX_VALUES)
			return false;
		instruction->operands_end = operands_end;
		instruction->values_end = values;
		for (; operand < operands_end; operand++)
			block->operands[operand] = take_operand(span, instruction->pc);
		next_pc = instruction->pc + instruction->length;
	}
	return !span->bad && block_is_valid(block);
}
