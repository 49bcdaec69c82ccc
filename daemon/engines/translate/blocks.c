#include "daemon/engines/translate/blocks.h"

#include "daemon/engines/translate/heads.h"
#include "daemon/engines/translate/hooks.h"
#include "daemon/engines/translate/known_sections.h"
#include "daemon/engines/translate/routines.h"
#include "daemon/engines/translate/sections.h"

#include <string.h>

/* A miss that stops the thread costs as much as translating several blocks. */
#define BLOCKS_AHEAD 8

/* A jump out of the block that must first commit the run, or give back the registers. */
struct side_exit {
	uint32_t site;
	struct point state;
	struct emitter emitter;
	bool to_doorbell;
};

struct wish {
	struct entry *entry;
	bool with_landing;
};

struct translation {
	struct cache *cache;
	struct thread *thread;
	struct emitter emitter;
	struct scan scan;
	struct side_exit side_exits[BLOCK_MAX_INSTRUCTIONS];
	unsigned side_exit_count;
	struct wish wishes[1 + BLOCKS_AHEAD];
	unsigned wish_count, max_wishes;
	const struct route *route;
	int budget_test_at; /* the instruction that it comes before, or -1 if it is at the head */
};

bool blocks_is_current(const struct entry *entry, const struct space *space)
{
	uint8_t bytes[BLOCK_MAX_INSTRUCTIONS * X86_MAX_LENGTH];
	size_t size = entry->high - entry->low;

	return !entry->copy || (space_read(space, entry->low, bytes, size) == size &&
				memcmp(bytes, entry->copy, size) == 0);
}

static void wish_for(struct translation *t, uint64_t pc, bool with_landing)
{
	if (t->wish_count >= t->max_wishes || t->scan.is_volatile)
		return;

	struct entry *entry = cache_entry(t->cache, t->emitter.flavour, pc);

	if (entry->kind == ENTRY_MISSING || (with_landing && !entry->landing))
		t->wishes[t->wish_count++] = (struct wish){entry, with_landing};
}

static void link_to(struct translation *t, uint32_t site, uint64_t pc)
{
	/* Counting needs a test only once in every cycle, and every cycle goes backwards somewhere.
	 */
	bool may_skip_test = (t->emitter.flavour == FLAVOUR_COUNTING || t->scan.calls_only) &&
			     pc > t->scan.plan.block.instructions[0].pc;

	cache_link(t->cache, site, cache_entry(t->cache, t->emitter.flavour, pc), may_skip_test);
}

static void commit_if_due(struct emitter *e)
{
	if (e->committed != e->done)
		emit_commit(e, e->done);
}

static void emit_direct_exit(struct translation *t)
{
	struct assembler *a = t->emitter.a;

	emitter_return_registers(&t->emitter);
	link_to(t, asm_jump(a, 0), a->state.pc);
}

static void emit_doorbell_exit(struct translation *t)
{
	struct assembler *a = t->emitter.a;

	emitter_return_registers(&t->emitter);
	asm_constant(a, SCRATCH, a->state.pc);
	asm_jump(a, t->cache->routines.doorbell);
}

/* A commit before the branch lets it be linked straight to the next block. On a hot route, where
 * it is seldom taken, the commit is better left to the exit. */
static void emit_side_exit(struct translation *t, const struct block_instruction *instruction,
			   const struct scanned *scanned)
{
	struct emitter *e = &t->emitter;
	uint64_t next_pc = instruction->pc + instruction->length;
	bool opposite = scanned->next_pc != next_pc;
	uint64_t exit_pc = opposite ? next_pc : instruction->target;

	if (!t->route || e->done + 1 == t->scan.plan.block.count)
		emit_commit(e, e->done + 1);

	uint32_t site = emit_conditional(e, opposite);

	if (e->committed == e->done && emitter_has_usual_registers(e)) {
		link_to(t, site, exit_pc);
		return;
	}

	struct side_exit *side_exit = &t->side_exits[t->side_exit_count++];

	*side_exit = (struct side_exit){site, e->a->state, *e, false};
	side_exit->state.pc = exit_pc;
}

/* The test takes one fused instruction, not six, where the program is about to set the flags. */
static int place_budget_test(const struct translation *t)
{
	const struct block *block = &t->scan.plan.block;

	if (t->emitter.flavour != FLAVOUR_COUNTING)
		return -1;
	for (unsigned i = 0; i < block->count && !block->instructions[i].branch; i++)
		if (t->scan.instructions[i].overwrites_flags)
			return (int)i;
	return -1;
}

static void emit_late_budget_test(struct translation *t)
{
	struct emitter *e = &t->emitter;

	asm_with_register(e->a, true, 0x85, e->cursor, e->cursor); /* test */

	uint32_t site = asm_jump_if(e->a, CONDITION_NOT_SIGN, 0);

	t->side_exits[t->side_exit_count++] = (struct side_exit){site, e->a->state, *e, true};
}

/* Those that are seldom taken go with the cold code, which leaves the hot code dense. */
static void finish_side_exit(struct translation *t, const struct side_exit *side_exit)
{
	struct assembler *a = t->route || side_exit->to_doorbell ? &t->cache->cold : &t->cache->hot;

	asm_patch(a, side_exit->site, a->at);
	a->state = side_exit->state;
	t->emitter = side_exit->emitter;
	t->emitter.a = a;
	commit_if_due(&t->emitter);
	(side_exit->to_doorbell ? emit_doorbell_exit : emit_direct_exit)(t);
}

static void emit_lookup(struct translation *t)
{
	struct assembler *a = t->emitter.a;

	commit_if_due(&t->emitter);
	emitter_return_registers(&t->emitter);
	asm_constant(a, X86_RCX,
		     cache_table_address(t->cache, t->emitter.flavour) / sizeof(uint64_t));
	ASM(a, 0x66, 0x44, 0x89, 0xd1);	      /* mov cx, r10w */
	ASM(a, 0xff, 0x24, 0xcd, 0, 0, 0, 0); /* jmp [rcx * 8] */
}

/* Returns whether the block goes on, as it does when the target is the one that was seen. */
static bool emit_indirect_branch(struct translation *t, const struct scanned *scanned)
{
	struct emitter *e = &t->emitter;
	struct assembler *a = e->a;

	emit_indirect_target(e);
	if (!(a->state.spilled & 1 << X86_RCX))
		asm_spill(a, X86_RCX);
	if (!scanned->is_predicted) {
		emit_lookup(t);
		return false;
	}

	uint32_t as_predicted = asm_jump_if_equal(a, e->scratch, scanned->next_pc);
	struct point state = a->state;
	struct emitter emitter = *e;

	emit_lookup(t);
	asm_land(a, as_predicted);
	*e = emitter;
	a->state = state;
	a->state.pc_in = X86_NO_GPR;
	a->state.pc = e->scratch_value = scanned->next_pc;
	e->scratch_known = true;
	asm_unspill(a, X86_RCX);
	return true;
}

/* Returns false if the instruction has left the block. */
static bool emit_instruction(struct translation *t)
{
	struct emitter *e = &t->emitter;
	const struct block_instruction *instruction = &t->scan.plan.block.instructions[e->done];

	if ((int)e->done == t->budget_test_at)
		emit_late_budget_test(t);
	if (instruction->branch == TRACERD_BRANCH_CALL ||
	    instruction->branch == TRACERD_BRANCH_INDIRECT_CALL)
		wish_for(t, instruction->pc + instruction->length, true);
	switch (instruction->branch) {
	case TRACERD_BRANCH_NONE:
		emit_plain(e);
		return true;
	case TRACERD_BRANCH_CONDITIONAL:
		emit_side_exit(t, instruction, &t->scan.instructions[e->done]);
		return true;
	case TRACERD_BRANCH_CALL:
		emit_branch_mark(e);
		emit_push_return_address(e, false);
		emitter_advance(e, instruction->target);
		return true;
	case TRACERD_BRANCH_JUMP:
		emitter_advance(e, instruction->target);
		return true;
	default:
		return emit_indirect_branch(t, &t->scan.instructions[e->done]);
	}
}

static void emit_body(struct translation *t, struct entry *entry)
{
	const struct block *block = &t->scan.plan.block;
	struct emitter *e = &t->emitter;
	struct assembler *a = e->a;
	bool falls_out;

	emitter_borrow_registers(e, t->scan.gprs_used);
	if (t->scan.is_stamped)
		emit_blank_stamp(a);
	emitter_start_run(e, &t->scan, t->thread->tracer->job->writer);
	entry->first_path = e->first_path;
	if (entry->kind != ENTRY_ASSISTED)
		emit_values(e);
	entry->body = a->at;
	falls_out = emit_instruction(t);

	/* Taken after the locked instruction, the time is later than any that it took over from. */
	if (t->scan.is_stamped)
		emit_stamp_fields(a, -STAMP_BYTES);
	while (falls_out && e->done < block->count) {
		emit_values(e);
		falls_out = emit_instruction(t);
	}
	if (!falls_out)
		return;
	commit_if_due(e);
	wish_for(t, a->state.pc, false);
	(t->scan.sets_fs ? emit_doorbell_exit : emit_direct_exit)(t);
}

static void keep_copy(struct translation *t, struct entry *entry)
{
	const struct block *block = &t->scan.plan.block;

	/* These are the bytes that were decoded, which a second read might not give. */
	if (block->count)
		entry->high = block->instructions[block->count - 1].pc +
			      block->instructions[block->count - 1].length;
	entry->copy = g_malloc0(entry->high - entry->low);
	if (!block->count)
		space_read(t->thread->space, entry->low, entry->copy, entry->high - entry->low);
	for (unsigned i = 0; i < block->count; i++)
		memcpy(entry->copy + (block->instructions[i].pc - entry->low),
		       block->instructions[i].bytes, block->instructions[i].length);
}

static void keep_pcs(const struct translation *t, struct entry *entry)
{
	const struct block *block = &t->scan.plan.block;

	entry->count = block->count;
	entry->pcs = g_new(uint32_t, block->count);
	for (unsigned i = 0; i < block->count; i++)
		entry->pcs[i] = block->instructions[i].pc - entry->low;
}

static bool may_log(const struct translation *t, uint64_t pc)
{
	const struct block *block = &t->scan.plan.block;

	return !t->scan.calls_only || t->scan.is_hook ||
	       space_is_function_entry(t->thread->space, pc) ||
	       (block->count && scan_marks_branch(&t->scan, block->count - 1));
}

static void emit_syscall(struct cache *cache, uint64_t pc, bool is_plain)
{
	if (!is_plain) {
		emit_native_jump(&cache->hot, pc);
		return;
	}
	asm_constant(&cache->hot, SCRATCH, pc);
	asm_jump(&cache->hot, cache->routines.syscall);
}

static void emit_block(struct translation *t, struct entry *entry, bool with_landing)
{
	t->budget_test_at = place_budget_test(t);
	emit_head(t->cache, entry, with_landing, may_log(t, entry->pc) && t->budget_test_at < 0);
	if (entry->copy && entry->kind == ENTRY_LINKED)
		emit_verification(t->cache, entry);
	if (t->scan.is_hook)
		emit_hook_entry(&t->emitter, space_hook_at(t->thread->space, entry->pc), entry->pc);
	if (space_is_function_entry(t->thread->space, entry->pc))
		emit_function_mark(&t->emitter);
	if (t->scan.is_syscall) {
		emit_syscall(t->cache, entry->pc, t->scan.is_plain_syscall);
		wish_for(t, entry->high, false);
		return;
	}
	t->side_exit_count = 0;
	emit_body(t, entry);
	for (unsigned i = 0; i < t->side_exit_count; i++)
		finish_side_exit(t, &t->side_exits[i]);
}

static void translate(struct translation *t, struct entry *entry, bool with_landing)
{
	const struct rseq_section *section = sections_starting_at(t->cache, entry->pc);

	t->emitter = (struct emitter){.cursor = CURSOR,
				      .scratch = SCRATCH,
				      .cache = t->cache,
				      .a = &t->cache->hot,
				      .scan = &t->scan,
				      .flavour = entry->flavour,
				      .hooks_returns = t->thread->tracer->allocations,
				      .marks_branches = t->thread->tracer->follows_calls};
	if (section) {
		sections_translate(t->cache, t->thread, entry, section);
		return;
	}
	scan_block(&t->scan, t->cache, t->thread, entry, t->route);
	if (t->scan.kind == ENTRY_MISSING)
		return;
	entry->kind = t->scan.kind;
	entry->check = t->scan.check;
	entry->obstacle = t->scan.obstacle;
	entry->low = t->scan.low;
	entry->high = t->scan.high;
	entry->is_hot = t->route;
	if (t->scan.is_volatile)
		keep_copy(t, entry);
	else if (entry->kind == ENTRY_LINKED && entry->flavour == FLAVOUR_LOGGING &&
		 !t->scan.calls_only)
		keep_pcs(t, entry);
	with_landing &= entry->kind == ENTRY_LINKED;
	if (entry->kind != ENTRY_RARE && entry->kind != ENTRY_UNHOSTED)
		emit_block(t, entry, with_landing);
	cache_publish(t->cache, entry);
	if (with_landing)
		cache_publish_landing(t->cache, entry);
}

static void start_translation(struct translation *t, struct cache *cache, struct thread *thread)
{
	t->cache = cache;
	t->thread = thread;
	t->route = NULL;
	t->wish_count = t->max_wishes = 0;
}

void blocks_translate(struct cache *cache, struct thread *thread, struct entry *entry,
		      bool with_landing, bool ahead)
{
	struct translation t;

	start_translation(&t, cache, thread);
	t.wishes[t.wish_count++] = (struct wish){entry, with_landing};
	t.max_wishes = ahead ? G_N_ELEMENTS(t.wishes) : 1;
	for (unsigned i = 0; i < t.wish_count && !cache_is_full(cache); i++) {
		const struct wish *wish = &t.wishes[i];

		if (wish->entry->kind == ENTRY_MISSING)
			translate(&t, wish->entry, wish->with_landing);
		if (wish->with_landing && wish->entry->kind == ENTRY_LINKED &&
		    !wish->entry->landing)
			heads_add_landing(cache, wish->entry);
	}
}

void blocks_retranslate(struct cache *cache, struct thread *thread, struct entry *entry,
			const struct route *route)
{
	bool with_landing = entry->landing;
	struct translation t;

	start_translation(&t, cache, thread);
	t.route = route;
	cache_forget_entry(cache, entry);
	translate(&t, entry, with_landing);
}
