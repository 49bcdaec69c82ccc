#include "daemon/worker/engines/x86/translate/plan/plan.h"

/* Each is written three times, and the cache keeps only so much room in hand. */
#define LOOP_MAX_EXITS 32

static void lay_out_log(struct plan *plan)
{
	const struct scan *scan = plan->scan;
	const struct block_order *order = &scan->order;

	for (unsigned i = 0, values = 0; i < plan->count; i++) {
		struct step *step = &plan->steps[i];

		step->first_value = values;
		step->values_end = values = plan->logs_runs ? step->instruction->values_end : 0;
		/* A switch or a PLT stub leaves the frames alone, and longjmp or a throw cannot. */
		step->has_mark = order->marks_branches &&
				 marks_branch(step->instruction->branch, &step->mark) &&
				 (step->mark != MARK_JUMP || !order->calls_only || scan->loads_sp);
		step->mark_at = plan->logs_runs ? (int32_t)(1 + values) * WORD : 0;
		step->length = plan->counts ? (int32_t)i + 1
					    : step->mark_at +
						      (step->has_mark ? CALL_MARK_WORDS * WORD : 0);
	}
}

/* On a hot route an exit is seldom taken, so its commit is better left to the exit's own code. */
static void follow_branches(struct plan *plan)
{
	for (struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
		const struct block_instruction *instruction = step->instruction;
		uint64_t after = instruction->pc + instruction->length;

		step->next_pc = step->scanned->next_pc;
		if (instruction->branch == TRACERD_BRANCH_CONDITIONAL) {
			step->is_inverted = step->next_pc != after;
			step->exit_pc = step->is_inverted ? after : instruction->target;
			step->commits_first =
				!plan->scan->order.route || step + 1 == plan->steps + plan->count;
		} else if (instruction->branch == TRACERD_BRANCH_JUMP ||
			   instruction->branch == TRACERD_BRANCH_CALL) {
			step->next_pc = instruction->target;
		} else if (instruction->branch && !step->scanned->is_predicted) {
			step->next_pc = 0;
		}
	}
}

/* The test takes one fused instruction, not six, where the program is about to set the flags. */
static void place_test(struct plan *plan)
{
	const struct block_order *order = &plan->scan->order;

	plan->tests_cursor = !order->calls_only || order->hook.kind || order->is_function_entry ||
			     (plan->count && plan->steps[plan->count - 1].has_mark);
	for (struct step *step = plan->steps;
	     plan->counts && step < plan->steps + plan->count && !step->instruction->branch;
	     step++) {
		if (step->scanned->overwrites_flags) {
			step->tests_budget = true;
			plan->tests_cursor = false;
			return;
		}
	}
}

static void add_successor(struct plan *plan, uint64_t pc, bool with_landing)
{
	if (pc && plan->successor_count < MAX_SUCCESSORS && !plan->scan->is_volatile)
		plan->successors[plan->successor_count++] = (struct successor){pc, with_landing};
}

static void list_successors(struct plan *plan)
{
	const struct step *end = plan->steps + plan->count;

	add_successor(plan, plan->count ? end[-1].next_pc : plan->scan->high, false);
	for (const struct step *step = plan->steps; step < end; step++)
		if (x86_is_call(step->instruction->branch))
			add_successor(plan, step->instruction->pc + step->instruction->length,
				      true);
	for (const struct step *step = plan->steps; step < end; step++)
		add_successor(plan, step->exit_pc, false);
}

void plan_block(struct plan *plan, const struct scan *scan)
{
	plan->scan = scan;
	plan->logs_runs = scan->order.flavour == FLAVOUR_LOGGING && !scan->order.calls_only;
	plan->counts = scan->order.flavour == FLAVOUR_COUNTING;
	plan->count = scan->plan.block.count;
	plan->successor_count = 0;
	for (unsigned i = 0; i < plan->count; i++)
		plan->steps[i] = (struct step){.instruction = &scan->plan.block.instructions[i],
					       .scanned = &scan->instructions[i]};
	choose_registers(scan->gprs_used, &plan->cursor, &plan->scratch);
	lay_out_log(plan);
	follow_branches(plan);
	place_test(plan);
	list_successors(plan);
}

bool plan_is_strided_loop(const struct plan *plan)
{
	const struct scan *scan = plan->scan;
	const struct step *last = &plan->steps[plan->count - 1];
	unsigned exits = 0;

	for (const struct step *step = plan->steps; step <= last; step++) {
		enum tracerd_branch branch = step->instruction->branch;

		exits += branch == TRACERD_BRANCH_CONDITIONAL;
		if (step->has_mark || step->instruction->flags & TRACERD_INSTRUCTION_OPAQUE ||
		    x86_is_indirect(branch))
			return false;
	}
	/* Only the first round passes through the block's entry. */
	return last->next_pc == scan->order.pc && !scan->is_stamped && !scan->sets_fs &&
	       !scan->order.hook.kind && !scan->order.tests_links &&
	       !scan->order.is_function_entry && exits <= LOOP_MAX_EXITS &&
	       last->values_end <= LOOP_MAX_VALUES && x86_plan_has_strides(&scan->plan);
}

void plan_counted_rounds(struct plan *rounds, const struct plan *plan)
{
	*rounds = *plan;
	rounds->logs_runs = false;
	rounds->counts = true;
	lay_out_log(rounds);
}

/* Without runs, a test is needed only once in every cycle, and each goes backwards somewhere. */
bool plan_may_skip_test(const struct plan *plan, uint64_t pc)
{
	const struct block_order *order = &plan->scan->order;

	return (order->flavour == FLAVOUR_COUNTING || order->calls_only) && pc > order->pc;
}
