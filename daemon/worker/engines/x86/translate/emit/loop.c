#include "daemon/worker/engines/x86/translate/emit/loop.h"

#include "daemon/worker/engines/x86/translate/emit/body.h"
#include "daemon/worker/engines/x86/translate/emit/prologue.h"

#define IN_MARK(member) x86_based(CURSOR, offsetof(struct loop_mark, member))

static void emit_round(struct emitter *e, const struct plan *plan)
{
	struct side_exits exits;

	exits.count = 0;
	emitter_borrow_registers(e, plan->cursor, plan->scratch);
	emitter_start_run(e, plan);
	emit_instructions(e, &exits);
	emit_end_of_run(e);
	emit_side_exits(&exits, NULL);
	e->a->state.run = 0;
}

static void emit_start_of_count(struct assembler *a, uint64_t run)
{
	asm_store_constant(a, IN_MARK(word), mark_word(MARK_LOOP, LOOP_MARK_WORDS - 1));
	asm_store_constant(a, IN_MARK(run), run);
	asm_load(a, SCRATCH, at_slot(SLOT(loop_count)));
	asm_store(a, IN_MARK(first_count), SCRATCH);
	asm_store(a, at_slot(SLOT(loop_mark)), CURSOR);
	asm_move(a, CURSOR, SCRATCH);
	a->state.flags |= POINT_IN_LOOP;
}

/* The segment ends, which stamps the time and lets an orphan out. Then the loop begins anew. */
static void emit_end_of_budget(struct cache *cache, const struct entry *entry)
{
	struct assembler *a = &cache->cold;

	asm_move(a, X86_RCX, SCRATCH);
	a->state.rcx_in = X86_NO_GPR;
	emit_end_of_count(a);
	asm_store_constant(a, at_slot(SLOT(loop_count)), -LOOP_BUDGET);
	emit_next_segment_for(cache, entry);
}

/* Returns where the test begins. */
static uint32_t emit_test(struct cache *cache, const struct entry *entry)
{
	struct assembler *a = &cache->hot;
	uint32_t over = asm_short_jump(a, OPCODE_JUMP_SHORT, 0), spent = a->at;

	a->state.rcx_in = SCRATCH;
	cache->cold.state = a->state;
	asm_jump(a, cache->cold.at);
	emit_end_of_budget(cache, entry);
	asm_land(a, over);

	uint32_t start = a->at;

	a->state.rcx_in = X86_NO_GPR;
	asm_move(a, SCRATCH, X86_RCX);
	a->state.rcx_in = SCRATCH;
	emit_budget_test(a);
	asm_short_jump(a, OPCODE_JRCXZ, spent);
	asm_move(a, X86_RCX, SCRATCH);
	a->state.rcx_in = X86_NO_GPR;
	return start;
}

void emit_loop(struct emitter *e, const struct entry *entry)
{
	const struct plan *plan = e->plan;
	struct plan rounds;

	emit_round(e, plan);
	emit_round(e, plan);

	uint64_t first_path = e->first_path;

	emit_start_of_count(e->a, run_word(first_path + plan->count - 1,
					   plan->steps[plan->count - 1].values_end));

	uint32_t test = emit_test(e->cache, entry);

	plan_counted_rounds(&rounds, plan);
	emit_round(e, &rounds);
	asm_jump(e->a, test);
	e->plan = plan;
	e->first_path = first_path;
}
