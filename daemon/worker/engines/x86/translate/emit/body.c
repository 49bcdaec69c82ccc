#include "daemon/worker/engines/x86/translate/emit/body.h"

#include "daemon/worker/engines/x86/translate/emit/data.h"
#include "daemon/worker/engines/x86/translate/emit/trail.h"

static void link_to(struct emitter *e, uint32_t site, uint64_t pc)
{
	cache_link(e->cache, site, cache_entry(e->cache, e->plan->scan->order.flavour, pc),
		   plan_may_skip_test(e->plan, pc));
}

static void add_exit(struct emitter *e, struct side_exits *exits, uint32_t site,
		     enum exit_kind kind)
{
	exits->at[exits->count++] = (struct side_exit){site, kind, e->a->state, *e};
}

void emit_end_of_run(struct emitter *e)
{
	if (e->committed != e->done)
		emit_commit(e, e->done);
	emitter_return_registers(e);
}

void emit_end_of_count(struct assembler *a)
{
	asm_load(a, SCRATCH, at_slot(SLOT(loop_mark)));
	asm_store(a, x86_based(SCRATCH, offsetof(struct loop_mark, last_count)), CURSOR);
	asm_store(a, at_slot(SLOT(loop_count)), CURSOR);
	asm_lea(a, CURSOR, x86_based(SCRATCH, sizeof(struct loop_mark)));
	a->state.flags &= ~POINT_IN_LOOP;
}

static void emit_exit(struct emitter *e, enum exit_kind kind)
{
	struct assembler *a = e->a;

	emit_end_of_run(e);
	if (a->state.flags & POINT_IN_LOOP)
		emit_end_of_count(a);
	if (kind == EXIT_LINK) {
		link_to(e, asm_jump(a, 0), a->state.pc);
	} else if (kind == EXIT_DOORBELL) {
		emit_jump_with_pc(a, a->state.pc, e->cache->routines.doorbell);
	} else {
		asm_constant(a, X86_RCX,
			     cache_table_address(e->cache, e->plan->scan->order.flavour) /
				     sizeof(uint64_t));
		ASM(a, 0x66, 0x44, 0x89, 0xd1);	      /* mov cx, r10w */
		ASM(a, 0xff, 0x24, 0xcd, 0, 0, 0, 0); /* jmp [rcx * 8] */
	}
}

static void emit_conditional_exit(struct emitter *e, struct side_exits *exits)
{
	const struct step *step = next_step(e);

	if (step->commits_first)
		emit_commit(e, e->done + 1);

	uint32_t site = emit_conditional(e);

	if (e->committed == e->done && emitter_has_usual_registers(e) &&
	    !(e->a->state.flags & POINT_IN_LOOP)) {
		link_to(e, site, step->exit_pc);
		return;
	}
	add_exit(e, exits, site, EXIT_LINK);
	exits->at[exits->count - 1].state.pc = step->exit_pc;
}

static void emit_late_budget_test(struct emitter *e, struct side_exits *exits)
{
	asm_with_register(e->a, true, 0x85, e->cursor, e->cursor); /* test */
	add_exit(e, exits, asm_jump_if(e->a, CONDITION_NOT_SIGN, 0), EXIT_DOORBELL);
}

uint32_t emit_prediction(struct emitter *e, uint64_t target)
{
	struct assembler *a = e->a;
	uint32_t as_predicted = asm_jump_if_equal(a, e->scratch, target);
	uint32_t site = asm_jump(a, 0);

	asm_land(a, as_predicted);
	a->state.pc_in = X86_NO_GPR;
	a->state.pc = e->scratch_value = target;
	e->scratch_known = true;
	asm_unspill(a, X86_RCX);
	return site;
}

static void emit_indirect_branch(struct emitter *e, struct side_exits *exits)
{
	uint64_t predicted = next_step(e)->next_pc;

	emit_indirect_target(e);
	asm_spill(e->a, X86_RCX);
	if (!predicted) {
		emit_exit(e, EXIT_LOOKUP);
		return;
	}
	add_exit(e, exits, 0, EXIT_LOOKUP);
	exits->at[exits->count - 1].site = emit_prediction(e, predicted);
}

void emit_instruction(struct emitter *e, struct side_exits *exits)
{
	const struct step *step = next_step(e);

	if (step->instruction->branch)
		e->a->state.behind = 0;
	if (step->tests_budget)
		emit_late_budget_test(e, exits);
	switch (step->instruction->branch) {
	case TRACERD_BRANCH_NONE:
		(e->cache->leaves_trail ? emit_with_trail : emit_with_data)(e);
		break;
	case TRACERD_BRANCH_CONDITIONAL:
		emit_conditional_exit(e, exits);
		break;
	case TRACERD_BRANCH_CALL:
		emit_branch_mark(e);
		emit_push_return_address(e, false);
		emitter_advance(e, step->next_pc);
		break;
	case TRACERD_BRANCH_JUMP:
		emitter_advance(e, step->next_pc);
		break;
	default:
		emit_indirect_branch(e, exits);
		break;
	}
}

void emit_instructions(struct emitter *e, struct side_exits *exits)
{
	while (e->done < e->plan->count) {
		emit_values(e, false);
		emit_instruction(e, exits);
	}
}

void emit_last_exit(struct emitter *e)
{
	const struct step *last = &e->plan->steps[e->plan->count - 1];

	/* A direct branch may lead to address 0 too. */
	if (last->next_pc || !x86_is_indirect(last->instruction->branch))
		emit_exit(e, e->plan->scan->sets_fs ? EXIT_DOORBELL : EXIT_LINK);
}

/* Those that are seldom taken go with the cold code, which leaves the hot code dense. */
void emit_side_exits(struct side_exits *exits, struct limb_exit *growable)
{
	for (struct side_exit *way = exits->at; way < exits->at + exits->count; way++) {
		struct emitter *e = &way->emitter;

		if (e->plan->scan->order.route || way->kind != EXIT_LINK)
			e->a = &e->cache->cold;
		if (growable && !e->committed)
			growable[e->done - 1] = (struct limb_exit){
				.pc = way->state.pc,
				.site = way->site,
				.stub = e->a->at,
				.targets = way->kind == EXIT_LOOKUP,
			};
		asm_patch(e->a, way->site, e->a->at);
		e->a->state = way->state;
		emit_exit(e, way->kind);
	}
}
