#include "proto/block.h"

#include <string.h>

static uint64_t low_bits(uint64_t value, unsigned count)
{
	return count >= 64 ? value : value & ((UINT64_C(1) << count) - 1);
}

static int64_t sign_extend(uint64_t value, unsigned bytes)
{
	unsigned unused = 64 - 8 * bytes;

	return (int64_t)(value << unused) >> unused;
}

/* Each shape below starts from `access`: the operand's kind, and `size` bytes at A. */
static size_t expand_string(struct tracerd_record access, uint64_t end, struct tracerd_record *out)
{
	uint64_t moved = end - access.address;

	if (!moved)
		return 0;
	access.element_size = access.size;
	if ((int64_t)moved < 0) {
		/* The pointer ends one element below the last that was touched. */
		access.flags = TRACERD_RECORD_BACKWARD;
		access.address = end + access.size;
		moved = -moved;
	}
	access.size = moved;
	*out = access;
	return 1;
}

static size_t expand_masked(struct tracerd_record access, uint64_t lanes, unsigned elements,
			    struct tracerd_record *out)
{
	uint64_t active = 0;
	size_t count = 0;

	for (; lanes; lanes = elements >= 64 ? 0 : lanes >> elements)
		active |= low_bits(lanes, elements);
	while (active) {
		unsigned first = __builtin_ctzll(active);
		uint64_t gaps = ~(active >> first);
		unsigned length = gaps ? __builtin_ctzll(gaps) : 64;

		out[count++] = (struct tracerd_record){
			.kind = access.kind,
			.element_size = access.size,
			.address = access.address + first * access.size,
			.size = length * access.size,
		};
		active -= low_bits(active, first + length);
	}
	return count;
}

static size_t expand_gather(struct tracerd_record access, const struct block_operand *operand,
			    const uint64_t *mask_and_indices, struct tracerd_record *out)
{
	const uint8_t *indices = (const uint8_t *)(mask_and_indices + 1);
	size_t count = 0;

	for (uint64_t active = low_bits(*mask_and_indices, operand->lanes); active;
	     active &= active - 1) {
		int32_t narrow;
		int64_t index;
		size_t lane = __builtin_ctzll(active);

		if (operand->index_size == sizeof(narrow)) {
			memcpy(&narrow, indices + lane * sizeof(narrow), sizeof(narrow));
			index = narrow;
		} else {
			memcpy(&index, indices + lane * sizeof(index), sizeof(index));
		}
		/* A copy of `access` would go through the stack, and wait there for its fields. */
		out[count++] = (struct tracerd_record){
			.kind = access.kind,
			.flags = TRACERD_RECORD_LANE,
			.lane = lane,
			.address = access.address + (uint64_t)index * operand->scale,
			.size = access.size,
		};
	}
	if (count)
		out->flags |= TRACERD_RECORD_FIRST_LANE;
	return count;
}

size_t block_operand_expand(const struct block_operand *operand, const uint64_t *values,
			    struct tracerd_record *out)
{
	struct tracerd_record access = {
		.kind = operand->kind,
		.address = operand->offset,
		.size = operand->size,
	};

	if (operand->base != BLOCK_NO_VALUE)
		access.address += values[operand->base];

	switch ((enum operand_shape)operand->shape) {
	case SHAPE_FIXED:
		break;
	case SHAPE_RANGE:
		access.size = values[operand->extra];
		break;
	case SHAPE_STRING:
		return expand_string(access, values[operand->extra] + operand->offset, out);
	case SHAPE_MASKED:
		return expand_masked(access, low_bits(values[operand->extra], operand->lanes),
				     operand->elements, out);
	case SHAPE_PACKED:
		access.element_size = operand->size;
		access.size *=
			__builtin_popcountll(low_bits(values[operand->extra], operand->lanes));
		break;
	case SHAPE_GATHER:
		return expand_gather(access, operand, values + operand->extra, out);
	case SHAPE_BIT:
		/* The shift rounds down, as the CPU does with a negative bit offset. */
		access.address +=
			(uint64_t)(sign_extend(values[operand->extra], operand->size) >> 3) &
			-access.size;
		break;
	}
	if (!access.size)
		return 0;
	*out = access;
	return 1;
}

size_t operand_data_offset(const struct block_operand *operand, const uint64_t *values,
			   const struct tracerd_record *access)
{
	if (operand->shape == SHAPE_GATHER)
		return (size_t)access->lane * operand->size;
	if (operand->shape != SHAPE_MASKED)
		return 0;
	return access->address - operand->offset -
	       (operand->base == BLOCK_NO_VALUE ? 0 : values[operand->base]);
}

uint32_t block_mapping_at(const struct block *block, unsigned index)
{
	for (unsigned i = index + 1; i-- > 0;)
		if (block->instructions[i].new_mapping)
			return block->instructions[i].new_mapping;
	return block->mapping;
}
