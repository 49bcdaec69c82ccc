#include "client/report/cache/plan.h"

#include "client/report/memory.h"

/* An instruction of 15 bytes can lie in five lines of 4. */
#define MOST_STEPS (5 * BLOCK_MAX_INSTRUCTIONS + BLOCK_MAX_OPERANDS)

struct draft {
	uint64_t last_fetch;
	uint16_t count, fetches, accesses;
	struct step steps[MOST_STEPS];
	struct step_detail details[MOST_STEPS];
};

static void add_step(struct draft *draft, struct step step, struct step_detail detail)
{
	draft->fetches += step.side == SIDE_CODE;
	draft->accesses += step.side == SIDE_DATA;
	draft->steps[draft->count] = step;
	draft->details[draft->count++] = detail;
}

/* A block goes on through direct jumps and calls, so its lines need not be adjacent. */
static void add_fetches(struct draft *draft, const struct tracerd_instruction *instruction,
			uint64_t line_size)
{
	uint64_t line = instruction->pc & -line_size;
	uint64_t length = instruction->pc - line + MAX(instruction->length, 1);

	for (uint64_t done = 0; done < length; done += line_size) {
		if (draft->count && draft->last_fetch == line + done)
			continue;
		draft->last_fetch = line + done;
		add_step(draft, (struct step){.offset = line + done, .side = SIDE_CODE},
			 (struct step_detail){.instruction = instruction});
	}
}

static struct step step_of(const struct block_operand *operand, uint64_t line_size)
{
	bool has_base = operand->base != BLOCK_NO_VALUE;

	if (operand->shape != SHAPE_FIXED || operand->kind > TRACERD_WRITE || !operand->size ||
	    operand->size > line_size)
		return (struct step){.side = SIDE_OTHER};
	return (struct step){
		.offset = operand->offset,
		.last = operand->size - 1,
		.base = has_base ? operand->base : 0,
		.base_mask = (int8_t)-has_base,
		.side = SIDE_DATA,
		.is_write = operand->kind == TRACERD_WRITE,
	};
}

struct plan *plan_new(const struct tracerd_block *block, const struct block *layout, size_t length,
		      uint64_t line_size)
{
	const struct block_operand *operand = layout->operands;
	struct draft draft;

	draft.last_fetch = draft.count = draft.fetches = draft.accesses = 0;
	for (size_t i = 0; i < length; i++)
		add_fetches(&draft, block->instructions[i], line_size);
	for (size_t i = 0; i < length; i++)
		for (; operand < layout->operands + layout->instructions[i].operands_end; operand++)
			add_step(&draft, step_of(operand, line_size),
				 (struct step_detail){block->instructions[i], *operand});

	size_t steps = draft.count * sizeof(*draft.steps);
	size_t details = draft.count * sizeof(*draft.details);
	struct plan *plan = memory_resize(NULL, 1, sizeof(*plan) + steps + details, "the code");

	*plan = (struct plan){0,	   draft.last_fetch, length,
			      draft.count, draft.fetches,    draft.accesses};
	memcpy(plan->steps, draft.steps, steps);
	memcpy(plan_detail(plan, plan->steps), draft.details, details);
	return plan;
}
