#include "daemon/worker/engines/x86/translate/emit/block.h"

#include "daemon/worker/engines/x86/translate/emit/body.h"
#include "daemon/worker/engines/x86/translate/emit/hooks.h"
#include "daemon/worker/engines/x86/translate/emit/loop.h"
#include "daemon/worker/engines/x86/translate/emit/prologue.h"
#include "daemon/worker/engines/x86/translate/emit/syscall.h"

static void emit_rest(struct emitter *e, struct side_exits *exits, struct limb *limb)
{
	emit_instructions(e, exits);
	emit_last_exit(e);
	emit_side_exits(exits, limb ? limb->exits : NULL);
}

static void emit_body(struct emitter *e, struct entry *entry, struct limb *limb)
{
	const struct plan *plan = e->plan;
	struct side_exits exits;

	exits.count = 0;
	emitter_borrow_registers(e, plan->cursor, plan->scratch);
	if (plan->scan->is_stamped)
		emit_blank_stamp(e->a);
	emitter_start_run(e, plan);
	if (entry->kind != ENTRY_ASSISTED)
		emit_values(e, false);
	entry->body = e->a->at;
	emit_instruction(e, &exits);

	/* Taken after the locked instruction, the time is later than any that it took over from. */
	if (plan->scan->is_stamped)
		emit_stamp_fields(e->a, -STAMP_BYTES);
	emit_rest(e, &exits, limb);
}

static void describe(struct limb *limb, const struct emitter *e)
{
	limb->first_path = e->first_path;
	limb->cursor = e->cursor;
	limb->scratch = e->scratch;
}

void emit_block(const struct block_job *job, struct entry *entry)
{
	const struct plan *plan = job->plan;
	const struct block_order *order = &plan->scan->order;
	struct cache *cache = job->cache;
	struct emitter e = {cache, &cache->hot, job->writer, CURSOR, SCRATCH, .plan = plan};

	emit_prologue(cache, entry, job->with_landing, plan->tests_cursor);
	if (entry->copy && entry->kind == ENTRY_LINKED)
		emit_verification(cache, entry);
	entry->body = 0;
	if (order->tests_links && plan->count)
		emit_link_test(cache, entry->pc);
	if (order->hook.kind)
		emit_hook_entry(&e, order->hook, entry->pc);
	if (order->is_function_entry)
		emit_function_mark(&e);
	if (job->as_loop)
		emit_loop(&e, entry);
	else if (plan->count)
		emit_body(&e, entry, job->limb);
	else
		emit_syscall(&e);
	if (job->limb)
		describe(job->limb, &e);
}

void emit_limb(const struct block_job *job, struct limb_exit *way)
{
	struct limb *limb = job->limb;
	const struct limb *parent = limb->parent;
	const struct plan *plan = job->plan;
	struct assembler *a = &job->cache->hot;
	struct emitter e = {job->cache,	     a,	   job->writer,	       parent->cursor,
			    parent->scratch, plan, parent->first_path, .done = limb->fork};
	uint32_t start = a->at, other_targets = 0;
	struct side_exits exits;

	exits.count = 0;
	a->state = *assembler_find_point(&job->cache->cold, way->stub);
	if (way->targets) {
		other_targets = emit_prediction(&e, limb->pcs[limb->fork]);
		asm_patch(a, other_targets, way->stub);
	}
	if (limb->count > limb->fork)
		e.first_path = writer_define_block(e.writer, &plan->scan->plan.block);
	if (plan->scan->gprs_used & (1 << e.cursor | 1 << e.scratch)) {
		emitter_return_registers(&e);
		emitter_borrow_registers(&e, plan->cursor, plan->scratch);
		e.scratch_known = false;
	}
	emit_rest(&e, &exits, limb);
	describe(limb, &e);
	asm_patch(a, way->site, start);
	way->site = other_targets;
}
