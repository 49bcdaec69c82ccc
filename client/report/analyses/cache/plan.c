#include "client/report/analyses/cache/plan.h"

#include "client/common/containers.h"

#define SLAB_BYTES (2 << 20)
/* An instruction of 15 bytes can lie in five lines of 4. */
#define MOST_STEPS (5 * BLOCK_MAX_INSTRUCTIONS + BLOCK_MAX_OPERANDS)
#define MOST_BYTES                                                \
	(sizeof(struct plan) + MOST_STEPS * sizeof(struct step) + \
	 BLOCK_MAX_OPERANDS * sizeof(struct block_operand))

/* A block goes on through direct jumps and calls, so its lines need not be adjacent. */
static void add_fetches(struct plan *plan, const struct tracerd_instruction *instruction,
			uint64_t line_size)
{
	uint64_t line = instruction->pc & -line_size;
	uint64_t length = instruction->pc - line + MAX(instruction->length, 1);

	for (uint64_t done = 0; done < length; done += line_size)
		if (!plan->steps || plan->step[plan->steps - 1].offset != line + done)
			plan->step[plan->steps++] = (struct step){
				.offset = line + done,
				.instruction = instruction->index,
				.action = ACTION_FETCH,
			};
}

static void add_operand(struct planner *planner, struct plan *plan,
			const struct block_operand *operand, uint32_t instruction)
{
	struct step *step = &plan->step[plan->steps++];
	bool has_base = operand->base != BLOCK_NO_VALUE;

	if (operand->shape == SHAPE_FIXED && operand->kind <= TRACERD_WRITE &&
	    operand->size - 1 < MIN(planner->line_size, UINT8_MAX)) {
		*step = (struct step){
			.offset = operand->offset,
			.instruction = instruction,
			.action = operand->kind,
			.last = operand->size - 1,
			.base = has_base ? operand->base : 0,
			.base_mask = (int8_t)-has_base,
		};
		plan->accesses++;
		return;
	}
	/* These fill the slab from its other end. */
	planner->left -= sizeof(*operand);
	*step = (struct step){
		.operand = memcpy(planner->next + planner->left, operand, sizeof(*operand)),
		.instruction = instruction,
		.action = ACTION_OTHER,
	};
}

struct plan *planner_add(struct planner *planner, const struct tracerd_block *block,
			 const struct block *layout, size_t length)
{
	if (planner->left < MOST_BYTES) {
		planner->next = OWNED(memory_aligned(SLAB_BYTES, 1, "the program's code"), g_free);
		planner->left = SLAB_BYTES;
	}

	const struct block_operand *operand = layout->operands;
	struct plan *plan = (struct plan *)planner->next;

	*plan = (struct plan){.instructions = length};
	for (size_t i = 0; i < length; i++)
		add_fetches(plan, block->instructions[i], planner->line_size);
	plan->fetches = plan->steps;
	for (size_t i = 0; i < length; i++)
		for (; operand < layout->operands + layout->instructions[i].operands_end; operand++)
			add_operand(planner, plan, operand, block->instructions[i]->index);

	size_t size = sizeof(*plan) + plan->steps * sizeof(*plan->step);

	planner->next += size;
	planner->left -= size;
	return plan;
}
