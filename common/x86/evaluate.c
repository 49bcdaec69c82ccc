/* Takes a plan's values from a stopped thread's registers. */
#include "common/x86/plan.h"

#include <asm/processor-flags.h>

static uint64_t sign_bits(const uint8_t *bytes, unsigned width, unsigned element_size)
{
	uint64_t bits = 0;

	for (unsigned i = 0; i < width / element_size; i++)
		bits |= (uint64_t)(bytes[(i + 1) * element_size - 1] >> 7) << i;
	return bits;
}

static uint64_t vector_signs(const struct x86_state *state, const struct x86_value *value)
{
	uint8_t vector[X86_VECTOR_SIZE];

	x86_state_vector(state, value->reg, vector);
	return sign_bits(vector, value->width, value->element_size);
}

static uint64_t mmx_signs(const struct x86_state *state, unsigned reg)
{
	uint64_t bytes = x86_state_mmx(state, reg);

	return sign_bits((const uint8_t *)&bytes, sizeof(bytes), 1);
}

/* The offset goes in before the address is cut to 32 bits. */
static uint64_t address_plus(const struct x86_state *state, struct x86_address address,
			     uint64_t offset)
{
	address.displacement += offset;
	return x86_state_address(state, &address);
}

static uint64_t bit_address(const struct x86_state *state, const struct x86_value *value)
{
	int64_t byte = x86_sign_extend(state->gprs[value->reg], value->element_size) >> 3;

	return address_plus(state, value->address, byte & -(int64_t)value->element_size);
}

static uint64_t requested_components(const struct x86_state *state)
{
	return state->gprs[X86_RDX] << 32 | (uint32_t)state->gprs[X86_RAX];
}

static bool xrstor_extent(const struct x86_state *state, const struct x86_address *area,
			  uint64_t *out)
{
	const struct x86_xsave_layout *layout = x86_state_layout(state);
	uint64_t header = x86_state_address(state, area) + XSAVE_COMPACTION_BITS_AT;
	uint64_t present;

	if (!state->read || !state->read(state->context, header, &present, sizeof(present)))
		return false;
	*out = present & XSAVE_IS_COMPACTED
		       ? x86_xsave_compacted_extent(layout, requested_components(state), present)
		       : x86_xsave_extent(layout, requested_components(state));
	return true;
}

static uint64_t from_registers(const struct x86_state *state, const struct x86_value *value)
{
	switch (value->source) {
	case X86_SOURCE_OPMASK:
		return x86_state_opmask(state, value->reg) & (UINT64_MAX >> (64 - value->width));
	case X86_SOURCE_VECTOR_SIGNS:
		return vector_signs(state, value);
	case X86_SOURCE_VECTOR_WORD:
		return x86_state_element(state, value->reg, sizeof(uint64_t), value->word);
	case X86_SOURCE_XLAT_ADDRESS:
		return address_plus(state, value->address, (uint8_t)state->gprs[X86_RAX]);
	case X86_SOURCE_LINE_ADDRESS:
		return x86_state_address(state, &value->address) & -(uint64_t)value->width;
	case X86_SOURCE_BIT_ADDRESS:
		return bit_address(state, value);
	case X86_SOURCE_LANE_ADDRESS:
		return address_plus(state, value->address,
				    (uint64_t)x86_state_element(state, value->reg,
								value->element_size, value->word) *
					    value->address.scale);
	case X86_SOURCE_MMX_SIGNS:
		return mmx_signs(state, value->reg);
	case X86_SOURCE_XSAVE_EXTENT:
		return x86_xsave_extent(x86_state_layout(state), requested_components(state));
	case X86_SOURCE_XSAVE_COMPACTED_EXTENT:
		return x86_xsave_compacted_extent(x86_state_layout(state),
						  requested_components(state),
						  requested_components(state));
	default:
		return x86_state_address(state, &value->address);
	}
}

bool x86_values_need_xsave(const struct x86_value *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (values[i].source == X86_SOURCE_OPMASK ||
		    values[i].source == X86_SOURCE_VECTOR_SIGNS ||
		    values[i].source == X86_SOURCE_VECTOR_WORD ||
		    values[i].source == X86_SOURCE_LANE_ADDRESS ||
		    values[i].source == X86_SOURCE_MMX_SIGNS)
			return true;
	return false;
}

bool x86_plan_evaluate(const struct x86_value *values, size_t count, bool after,
		       const struct x86_state *state, uint64_t *out)
{
	for (size_t i = 0; i < count; i++) {
		if (values[i].after != after || values[i].source == X86_SOURCE_DATA)
			continue;
		if (values[i].source != X86_SOURCE_XRSTOR_EXTENT)
			out[i] = from_registers(state, &values[i]);
		else if (!xrstor_extent(state, &values[i].address, &out[i]))
			return false;
	}
	return true;
}

/* How far a rep moves its pointers if it runs to its full count. */
static uint64_t string_movement(const struct x86_operand *operand, const struct x86_state *state,
				uint64_t rflags)
{
	uint64_t count = state->gprs[X86_RCX];
	uint64_t distance = (operand->address.address32 ? (uint32_t)count : count) * operand->size;

	return rflags & X86_EFLAGS_DF ? -distance : distance;
}

size_t x86_accesses(const struct x86_instruction *instruction, const struct x86_state *state,
		    uint64_t rflags, struct tracerd_record *out)
{
	struct x86_plan plan;
	uint64_t values[BLOCK_MAX_VALUES];
	size_t count = 0;

	x86_plan_start(&plan, 0);
	if (!x86_plan_add(&plan, instruction) ||
	    !x86_plan_evaluate(plan.values, plan.block.instructions[0].values_end, false, state,
			       values))
		return 0;
	for (unsigned i = 0; i < instruction->operand_count; i++) {
		const struct block_operand *operand = &plan.block.operands[i];

		if (operand->shape == SHAPE_STRING)
			values[operand->extra] =
				values[operand->base] +
				string_movement(&instruction->operands[i], state, rflags);
		count += block_operand_expand(operand, values, out + count);
	}
	return count;
}
