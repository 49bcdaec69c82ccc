#include "daemon/worker/engines/x86/translate/emit/block.h"

#include "daemon/worker/engines/x86/translate/emit/hooks.h"
#include "daemon/worker/engines/x86/translate/emit/prologue.h"
#include "daemon/worker/engines/x86/translate/emit/syscall.h"

/* A jump out of the block that must first commit the run, or give back the registers. */
struct side_exit {
	uint32_t site;
	struct point state;
	struct emitter emitter;
	bool to_doorbell;
};

struct side_exits {
	unsigned count;
	struct side_exit at[BLOCK_MAX_INSTRUCTIONS + 1];
};

static void link_to(struct emitter *e, uint32_t site, uint64_t pc)
{
	cache_link(e->cache, site, cache_entry(e->cache, e->plan->scan->order.flavour, pc),
		   plan_may_skip_test(e->plan, pc));
}

static void commit_if_due(struct emitter *e)
{
	if (e->committed != e->done)
		emit_commit(e, e->done);
}

static void emit_exit(struct emitter *e, bool to_doorbell)
{
	struct assembler *a = e->a;

	commit_if_due(e);
	emitter_return_registers(e);
	if (to_doorbell)
		emit_jump_with_pc(a, a->state.pc, e->cache->routines.doorbell);
	else
		link_to(e, asm_jump(a, 0), a->state.pc);
}

static void emit_side_exit(struct emitter *e, struct side_exits *exits)
{
	const struct step *step = next_step(e);

	if (step->commits_first)
		emit_commit(e, e->done + 1);

	uint32_t site = emit_conditional(e);

	if (e->committed == e->done && emitter_has_usual_registers(e)) {
		link_to(e, site, step->exit_pc);
		return;
	}
	exits->at[exits->count] = (struct side_exit){site, e->a->state, *e, false};
	exits->at[exits->count++].state.pc = step->exit_pc;
}

static void emit_late_budget_test(struct emitter *e, struct side_exits *exits)
{
	asm_with_register(e->a, true, 0x85, e->cursor, e->cursor); /* test */

	uint32_t site = asm_jump_if(e->a, CONDITION_NOT_SIGN, 0);

	exits->at[exits->count++] = (struct side_exit){site, e->a->state, *e, true};
}

/* Those that are seldom taken go with the cold code, which leaves the hot code dense. */
static void finish_side_exit(struct side_exit *side_exit)
{
	struct emitter *e = &side_exit->emitter;

	if (e->plan->scan->order.route || side_exit->to_doorbell)
		e->a = &e->cache->cold;
	asm_patch(e->a, side_exit->site, e->a->at);
	e->a->state = side_exit->state;
	emit_exit(e, side_exit->to_doorbell);
}

static void emit_lookup(struct emitter *e)
{
	struct assembler *a = e->a;

	commit_if_due(e);
	emitter_return_registers(e);
	asm_constant(a, X86_RCX,
		     cache_table_address(e->cache, e->plan->scan->order.flavour) /
			     sizeof(uint64_t));
	ASM(a, 0x66, 0x44, 0x89, 0xd1);	      /* mov cx, r10w */
	ASM(a, 0xff, 0x24, 0xcd, 0, 0, 0, 0); /* jmp [rcx * 8] */
}

/* The block goes on if the target is the one that was seen. */
static void emit_indirect_branch(struct emitter *e)
{
	uint64_t predicted = next_step(e)->next_pc;
	struct assembler *a = e->a;

	emit_indirect_target(e);
	asm_spill(a, X86_RCX);
	if (!predicted) {
		emit_lookup(e);
		return;
	}

	uint32_t as_predicted = asm_jump_if_equal(a, e->scratch, predicted);
	struct point state = a->state;
	struct emitter emitter = *e;

	emit_lookup(e);
	asm_land(a, as_predicted);
	*e = emitter;
	a->state = state;
	a->state.pc_in = X86_NO_GPR;
	a->state.pc = e->scratch_value = predicted;
	e->scratch_known = true;
	asm_unspill(a, X86_RCX);
}

static void emit_instruction(struct emitter *e, struct side_exits *exits)
{
	const struct step *step = next_step(e);

	if (step->tests_budget)
		emit_late_budget_test(e, exits);
	switch (step->instruction->branch) {
	case TRACERD_BRANCH_NONE:
		emit_plain(e);
		break;
	case TRACERD_BRANCH_CONDITIONAL:
		emit_side_exit(e, exits);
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
		emit_indirect_branch(e);
		break;
	}
}

static void emit_body(struct emitter *e, struct entry *entry)
{
	const struct plan *plan = e->plan;
	const struct step *last = &plan->steps[plan->count - 1];
	struct side_exits exits;

	exits.count = 0;
	emitter_borrow_registers(e, plan->cursor, plan->scratch);
	if (plan->scan->is_stamped)
		emit_blank_stamp(e->a);
	emitter_start_run(e, plan);
	entry->first_path = e->first_path;
	if (entry->kind != ENTRY_ASSISTED)
		emit_values(e, false);
	entry->body = e->a->at;
	emit_instruction(e, &exits);

	/* Taken after the locked instruction, the time is later than any that it took over from. */
	if (plan->scan->is_stamped)
		emit_stamp_fields(e->a, -STAMP_BYTES);
	while (e->done < plan->count) {
		emit_values(e, false);
		emit_instruction(e, &exits);
	}
	/* A direct branch may lead to address 0 too. */
	if (last->next_pc || last->instruction->branch == TRACERD_BRANCH_JUMP ||
	    last->instruction->branch == TRACERD_BRANCH_CALL)
		emit_exit(e, plan->scan->sets_fs);
	for (unsigned i = 0; i < exits.count; i++)
		finish_side_exit(&exits.at[i]);
}

void emit_block(struct cache *cache, struct writer *writer, struct entry *entry,
		const struct plan *plan, bool with_landing)
{
	const struct block_order *order = &plan->scan->order;
	struct emitter e = {cache, &cache->hot, writer, CURSOR, SCRATCH, .plan = plan};

	emit_prologue(cache, entry, with_landing, plan->tests_cursor);
	if (entry->copy && entry->kind == ENTRY_LINKED)
		emit_verification(cache, entry);
	if (order->hook.exists)
		emit_hook_entry(&e, order->hook, entry->pc);
	if (order->is_function_entry)
		emit_function_mark(&e);
	if (plan->count)
		emit_body(&e, entry);
	else
		emit_syscall(&e);
}
