#include "client/report/analyses/cache/plan.h"

#include "client/common/containers.h"
#include "client/report/analyses/cache/store.h"

#define SLAB_BYTES (2 << 20)
/* An instruction of 15 bytes can lie in five lines of 4. */
#define MOST_FETCHES (5 * BLOCK_MAX_INSTRUCTIONS)
#define MOST_BYTES                                                   \
	(sizeof(struct plan) + MOST_FETCHES * sizeof(struct fetch) + \
	 BLOCK_MAX_OPERANDS * (sizeof(struct step) + sizeof(struct block_operand)))

/* A block goes on through direct jumps and calls, so its lines need not be adjacent. */
static void add_fetches(const struct planner *planner, struct plan *plan,
			const struct tracerd_instruction *instruction)
{
	uint64_t line = instruction->pc / planner->line_size;
	uint64_t length = instruction->pc % planner->line_size + MAX(instruction->length, 1);
	uint64_t page_lines = planner->page_size / planner->line_size;

	for (uint64_t done = 0; done < length; done += planner->line_size, line++) {
		const struct fetch *last = plan->fetches ? &plan->fetch[plan->fetches - 1] : NULL;

		if (!last || last->line != line)
			plan->fetch[plan->fetches++] = (struct fetch){
				.line = line,
				.instruction = instruction->index,
				.hint = store_hint_index(line),
				.is_in_same_page = last && (last->line ^ line) < page_lines,
			};
	}
}

static bool writes_back(const struct step *read, const struct step *write)
{
	return read->action == ACTION_READ && write->action == ACTION_WRITE &&
	       read->instruction == write->instruction && read->offset == write->offset &&
	       read->room == write->room && read->base == write->base &&
	       read->base_mask == write->base_mask;
}

static void add_operand(struct planner *planner, struct plan *plan,
			const struct block_operand *operand, uint32_t instruction)
{
	struct step *step = &plan_steps(plan)[plan->steps++];
	bool has_base = operand->base != BLOCK_NO_VALUE;

	if (operand->shape == SHAPE_FIXED && operand->kind <= TRACERD_WRITE &&
	    operand->size - 1 < MIN(planner->line_size, STEP_MAX_SIZE)) {
		*step = (struct step){
			.offset = operand->offset,
			.instruction = instruction,
			.action = operand->kind,
			.room = (int8_t)(STEP_MAX_SIZE - operand->size),
			.base = has_base ? operand->base : 0,
			.base_mask = (int8_t)-has_base,
		};
		plan->accesses++;
		if (plan->steps > 1 && writes_back(step - 1, step)) {
			step[-1].action = ACTION_MODIFY;
			plan->steps--;
		}
		return;
	}
	/* These fill the slab from its other end. */
	planner->left -= sizeof(*operand);
	*step = (struct step){
		.operand = memcpy(planner->next + planner->left, operand, sizeof(*operand)),
		.instruction = instruction,
		.action = ACTION_OTHER,
		.room = -1,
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
		add_fetches(planner, plan, block->instructions[i]);
	for (size_t i = 0; i < length; i++)
		for (; operand < layout->operands + layout->instructions[i].operands_end; operand++)
			add_operand(planner, plan, operand, block->instructions[i]->index);

	size_t size = (char *)(plan_steps(plan) + plan->steps) - (char *)plan;

	planner->next += size;
	planner->left -= size;
	return plan;
}
