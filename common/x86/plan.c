#include "common/x86/plan.h"

#include "common/x86/operands.h"

#include <glib.h>
#include <string.h>

/* One instruction on its way into a plan. */
struct draft {
	struct x86_plan *plan;
	unsigned value_count; /* above BLOCK_MAX_VALUES once it does not fit */
	uint32_t reusable;
	bool alone; /* it shares no value with other instructions */
};

static uint8_t add_value(struct draft *draft, struct x86_value value)
{
	if (draft->value_count < BLOCK_MAX_VALUES)
		draft->plan->values[draft->value_count] = value;
	return draft->value_count++;
}

static bool is_segmented_address32(const struct x86_address *address)
{
	return address->address32 && address->segment != X86_SEGMENT_NONE;
}

static uint8_t add_address(struct draft *draft, struct x86_address address)
{
	return add_value(draft, (struct x86_value){address, .source = X86_SOURCE_ADDRESS});
}

/* A lone register is the cheapest value to log, and only a base can be one. */
static void tidy_index(struct x86_address *address)
{
	if (address->base == X86_NO_GPR && address->scale == 1) {
		address->base = address->index;
		address->index = X86_NO_GPR;
	}
	if (address->index == X86_NO_GPR)
		address->scale = 1;
}

static void place_in_new_value(struct draft *draft, struct x86_address address,
			       struct block_operand *out)
{
	out->offset = 0;
	if (!address.address32) {
		out->offset = address.displacement;
		address.displacement = 0;
	}
	if (x86_has_no_register(&address) && address.segment == X86_SEGMENT_NONE)
		return;
	tidy_index(&address);
	out->base = is_segmented_address32(&address)
			    ? add_value(draft,
					(struct x86_value){
						address, .source = X86_SOURCE_SEGMENTED_ADDRESS32})
			    : add_address(draft, address);
}

/* Moves registers with a known value into the displacement. */
static struct x86_address fold_constants(const struct x86_sums *sums, struct x86_address address)
{
	if (address.base != X86_NO_GPR && x86_sum_is_constant(&sums->gprs[address.base])) {
		address.displacement += sums->gprs[address.base].constant;
		address.base = X86_NO_GPR;
	}
	if (address.index != X86_NO_GPR && x86_sum_is_constant(&sums->gprs[address.index])) {
		address.displacement += sums->gprs[address.index].constant * address.scale;
		address.index = X86_NO_GPR;
	}
	return address;
}

static bool place_in_earlier_value(const struct draft *draft, const struct x86_sum *sum,
				   struct block_operand *out)
{
	for (uint32_t rest = draft->reusable; rest; rest &= rest - 1) {
		unsigned i = __builtin_ctz(rest);

		if (x86_sum_same_terms(sum, &draft->plan->value_sums[i])) {
			out->base = i;
			out->offset = sum->constant - draft->plan->value_sums[i].constant;
			return true;
		}
	}
	return false;
}

/* Sets the operand's base and offset. */
static void place(struct draft *draft, const struct x86_address *address, struct block_operand *out)
{
	struct x86_sums *registers = &draft->plan->registers;
	struct x86_sum sum;

	if (draft->alone || address->address32) {
		place_in_new_value(draft, *address, out);
		return;
	}
	while (!x86_sums_address(registers, address, &sum))
		x86_sums_simplify(registers, address);
	if (x86_sum_is_constant(&sum)) {
		out->offset = sum.constant;
		return;
	}
	if (place_in_earlier_value(draft, &sum, out))
		return;
	place_in_new_value(draft, fold_constants(registers, *address), out);
	if (out->base < BLOCK_MAX_VALUES) {
		sum.constant -= out->offset;
		draft->plan->value_sums[out->base] = sum;
		draft->reusable |= 1U << out->base;
	}
}

static uint8_t add_mask(struct draft *draft, const struct x86_operand *operand)
{
	struct x86_value value = {.address = x86_based(X86_NO_GPR, 0), .reg = operand->mask_reg};

	if (operand->mask_type == X86_MASK_OPMASK) {
		value.source = X86_SOURCE_OPMASK;
		value.width = operand->lanes;
	} else if (operand->mask_type == X86_MASK_VECTOR) {
		value.source = X86_SOURCE_VECTOR_SIGNS;
		value.width = MAX(operand->lanes * operand->size, 16);
		value.element_size = operand->size;
	} else {
		value.source = X86_SOURCE_MMX_SIGNS;
	}
	return add_value(draft, value);
}

static uint8_t add_rare(struct draft *draft, const struct x86_operand *operand)
{
	static const uint8_t sources[] = {
		[X86_FORM_BIT] = X86_SOURCE_BIT_ADDRESS,
		[X86_FORM_XLAT] = X86_SOURCE_XLAT_ADDRESS,
		[X86_FORM_LINE] = X86_SOURCE_LINE_ADDRESS,
		[X86_FORM_XSAVE] = X86_SOURCE_XSAVE_EXTENT,
		[X86_FORM_XSAVE_COMPACTED] = X86_SOURCE_XSAVE_COMPACTED_EXTENT,
		[X86_FORM_XRSTOR] = X86_SOURCE_XRSTOR_EXTENT,
	};

	return add_value(draft,
			 (struct x86_value){operand->address, sources[operand->form], operand->reg,
					    .width = operand->size, .element_size = operand->size});
}

/* The format cannot cut a lane's address to 32 bits, so the addresses stand in for the indices. */
static void plan_gather32(struct draft *draft, const struct x86_operand *operand,
			  struct block_operand *out)
{
	out->scale = 1;
	out->index_size = sizeof(uint64_t);
	out->extra = add_mask(draft, operand);
	for (unsigned lane = 0; lane < operand->lanes; lane++)
		add_value(draft, (struct x86_value){
					 .source = X86_SOURCE_LANE_ADDRESS,
					 .address = operand->address,
					 .reg = operand->reg,
					 .element_size = operand->index_size,
					 .word = lane,
				 });
}

static void plan_gather(struct draft *draft, const struct x86_operand *operand,
			struct block_operand *out)
{
	unsigned width = operand->lanes * operand->index_size;

	out->scale = operand->address.scale;
	out->index_size = operand->index_size;
	place(draft, &operand->address, out);
	out->extra = add_mask(draft, operand);
	for (unsigned word = 0; word < width / sizeof(uint64_t); word++)
		add_value(draft, (struct x86_value){
					 .source = X86_SOURCE_VECTOR_WORD,
					 .address = x86_based(X86_NO_GPR, 0),
					 .reg = operand->reg,
					 .width = width,
					 .word = word,
				 });
}

/* A 32-bit pointer that ends at 4 GiB wraps to 0, so it is logged one byte short. */
static void plan_string(struct draft *draft, const struct x86_operand *operand,
			struct block_operand *out)
{
	struct x86_address pointer = operand->address;

	out->shape = SHAPE_STRING;
	out->offset = pointer.address32;
	pointer.displacement -= out->offset;
	out->base = add_address(draft, pointer);
}

static void plan_bit(struct draft *draft, const struct x86_operand *operand,
		     struct block_operand *out)
{
	if (operand->address.address32) {
		out->base = add_rare(draft, operand);
		return;
	}
	out->shape = SHAPE_BIT;
	place(draft, &operand->address, out);
	out->extra = add_address(draft, x86_based(operand->reg, 0));
}

static void plan_operand(struct draft *draft, const struct x86_operand *operand,
			 struct block_operand *out)
{
	*out = (struct block_operand){
		.shape = SHAPE_FIXED,
		.size = operand->size,
		.base = BLOCK_NO_VALUE,
		.extra = BLOCK_NO_VALUE,
		.lanes = operand->lanes,
		.elements = operand->elements,
	};
	switch ((enum x86_form)operand->form) {
	case X86_FORM_PLAIN:
		place(draft, &operand->address, out);
		break;
	case X86_FORM_STRING:
		plan_string(draft, operand, out);
		break;
	case X86_FORM_MASKED:
	case X86_FORM_PACKED:
		out->shape = operand->form == X86_FORM_MASKED ? SHAPE_MASKED : SHAPE_PACKED;
		place(draft, &operand->address, out);
		out->extra = add_mask(draft, operand);
		break;
	case X86_FORM_GATHER:
		out->shape = SHAPE_GATHER;
		(operand->address.address32 ? plan_gather32 : plan_gather)(draft, operand, out);
		break;
	case X86_FORM_BIT:
		plan_bit(draft, operand, out);
		break;
	case X86_FORM_XLAT:
	case X86_FORM_LINE:
		out->base = add_rare(draft, operand);
		break;
	case X86_FORM_XSAVE:
	case X86_FORM_XSAVE_COMPACTED:
	case X86_FORM_XRSTOR:
		out->shape = SHAPE_RANGE;
		place(draft, &operand->address, out);
		out->extra = add_rare(draft, operand);
		break;
	}
}

static bool stands_alone(const struct x86_instruction *instruction)
{
	for (unsigned i = 0; i < instruction->operand_count; i++) {
		const struct x86_operand *operand = &instruction->operands[i];

		if (is_segmented_address32(&operand->address) || operand->mask_type == X86_MASK_MMX)
			return true;
		if (operand->form != X86_FORM_PLAIN && operand->form != X86_FORM_MASKED &&
		    operand->form != X86_FORM_PACKED && operand->form != X86_FORM_BIT)
			return true;
	}
	return false;
}

/* The write of a read-modify-write. */
static bool repeats_previous(const struct x86_operand *operand)
{
	return operand->size == operand[-1].size && operand->form == operand[-1].form &&
	       x86_address_equal(&operand->address, &operand[-1].address);
}

static void plan_operands(struct draft *draft, const struct x86_instruction *instruction,
			  struct block_operand *out)
{
	const struct x86_operand *operands = instruction->operands;

	for (unsigned i = 0; i < instruction->operand_count; i++) {
		if (i > 0 && repeats_previous(&operands[i]))
			out[i] = out[i - 1];
		else
			plan_operand(draft, &operands[i], &out[i]);
		out[i].kind = operands[i].kind;
	}
	if (!(instruction->flags & TRACERD_INSTRUCTION_REP) ||
	    draft->value_count > BLOCK_MAX_VALUES)
		return;
	for (unsigned i = 0; i < instruction->operand_count; i++) {
		struct x86_value end = draft->plan->values[out[i].base];

		end.after = true;
		out[i].extra = add_value(draft, end);
	}
}

void x86_plan_start(struct x86_plan *plan, uint32_t mapping)
{
	plan->block.mapping = mapping;
	plan->block.count = 0;
	plan->reusable = 0;
	x86_sums_start(&plan->registers);
}

bool x86_plan_add(struct x86_plan *plan, const struct x86_instruction *instruction)
{
	struct block *block = &plan->block;
	struct block_instruction *next = &block->instructions[block->count];
	unsigned operands_start = block->count ? next[-1].operands_end : 0;
	struct draft draft = {
		.plan = plan,
		.value_count = block->count ? next[-1].values_end : 0,
		.reusable = plan->reusable,
		.alone = stands_alone(instruction),
	};

	if (block->count == BLOCK_MAX_INSTRUCTIONS ||
	    operands_start + instruction->operand_count > BLOCK_MAX_OPERANDS)
		return false;
	plan_operands(&draft, instruction, &block->operands[operands_start]);
	if (draft.value_count > BLOCK_MAX_VALUES)
		return false;

	*next = (struct block_instruction){
		.pc = instruction->pc,
		.target = instruction->target,
		.branch = instruction->branch,
		.flags = instruction->flags,
		.length = instruction->length,
		.operands_end = operands_start + instruction->operand_count,
		.values_end = draft.value_count,
	};
	memcpy(next->bytes, instruction->bytes, sizeof(next->bytes));
	block->count++;
	plan->reusable = draft.reusable;
	x86_sums_step(&plan->registers, instruction);
	return true;
}

bool x86_plan_has_strides(const struct x86_plan *plan)
{
	for (unsigned i = 0; i < plan->block.instructions[plan->block.count - 1].values_end; i++)
		if (!(plan->reusable & 1U << i) ||
		    !x86_sum_has_stride(&plan->registers, &plan->value_sums[i]))
			return false;
	return true;
}
