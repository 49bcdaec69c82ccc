#include "daemon/worker/engines/x86/translate/recovery.h"

#include "daemon/worker/engines/x86/exact/unfinished.h"
#include "daemon/worker/engines/x86/translate/direct.h"

#include <asm/processor-flags.h>
#include <string.h>

#define FLAGS_OF_LAHF 0xd5ULL
#define FLAG_OVERFLOW 0x800ULL

static void set_flags(struct user_regs_struct *regs, uint64_t ax, bool with_overflow)
{
	regs->eflags = (regs->eflags & ~FLAGS_OF_LAHF) | (ax >> 8 & FLAGS_OF_LAHF);
	if (with_overflow)
		regs->eflags = (regs->eflags & ~FLAG_OVERFLOW) | (ax & 1 ? FLAG_OVERFLOW : 0);
}

static void take_outcome(struct user_regs_struct *regs, const struct slots *slots)
{
	set_flags(regs, slots->outcome.flags, true);
	for (int gpr = 0; gpr < X86_GPR_COUNT; gpr++)
		if (slots->outcome.changed & 1 << gpr)
			*x86_gpr_in(regs, gpr) = slots->outcome.gprs[gpr];
}

static void recover_registers(struct guest *guest, const struct point *point)
{
	struct user_regs_struct *regs = &guest->thread->regs;
	struct slots *slots = guest->ring->slots;

	guest->cursor = (point->cursor_in == IN_SLOT ? slots->cursor
						     : *x86_gpr_in(regs, point->cursor_in)) +
			point->advance;
	if (point->pc_in == X86_NO_GPR)
		regs->rip = point->pc;
	else
		regs->rip = point->pc_in == IN_SLOT ? slots->pc : *x86_gpr_in(regs, point->pc_in);
	if (point->flags & POINT_UNPUBLISHED)
		slots->produced = regs->rcx;
	if (point->flags & (POINT_FLAGS_IN_AX | POINT_FLAGS_IN_SLOT))
		set_flags(regs, point->flags & POINT_FLAGS_IN_SLOT ? slots->flags : regs->rax,
			  !(point->flags & POINT_OVERFLOW_SET));
	if (point->rcx_in != X86_NO_GPR)
		regs->rcx = *x86_gpr_in(regs, point->rcx_in);
	for (int gpr = 0; gpr < X86_GPR_COUNT; gpr++)
		if (point->spilled & 1 << gpr || (gpr == X86_RCX && slots->rcx_borrowed))
			*x86_gpr_in(regs, gpr) = slots->gprs[gpr];
	if (point->exchange == EXCHANGE_DONE)
		take_outcome(regs, slots);
	slots->rcx_borrowed = 0;
	/* Or the kernel might restart the doorbell's call, for what the program has in rax. */
	regs->orig_rax = NO_CALL;
}

static uint64_t bytes_of_run(uint64_t word)
{
	return (1 + run_values(word)) * sizeof(word);
}

/* The thread stands on a rep or a gather. */
static void recover_interruptible(struct guest *guest, const struct point *point)
{
	struct thread *thread = guest->thread;
	g_autoptr(lone_t) lone = lone_fetch(thread, thread->regs.rip);
	uint64_t size = lone ? lone->value_count * sizeof(uint64_t) : 0;
	/* The values of a first instruction come after the place for the run word. */
	uint64_t start = guest->cursor + (point->run ? 0 : sizeof(uint64_t));
	uint64_t *values = ring_words(guest->ring, start, start + size);

	if (lone && values)
		unfinished_save(thread, lone, values);
}

/* From the bytes that were translated, as the program's own may have changed since. */
static void add_last_values(struct thread *thread, uint64_t word, uint64_t *values)
{
	struct x86_instruction instruction;
	struct x86_plan plan;
	uint64_t found[BLOCK_MAX_VALUES];

	writer_run_block(thread->tracer->job->writer, word, &plan.block);

	const struct block_instruction last = plan.block.instructions[plan.block.count - 1];
	bool has_data = plan.block.operands[last.operands_end - 1].data;

	x86_decode_zydis(last.bytes, last.length, last.pc, &instruction);
	x86_plan_start(&plan, 0);
	x86_plan_add(&plan, &instruction);
	if (has_data)
		x86_plan_add_data(&plan, &instruction, BLOCK_MAX_VALUES, &(struct x86_data){0});

	unsigned count = plan.block.instructions[0].values_end;

	thread_evaluate(thread, plan.values, count, true, found);
	for (unsigned i = 0; i < count; i++)
		if (plan.values[i].after)
			values[last.values_end - count + i] = found[i];
}

/* Completes the mark, as the way out of the loop would. */
static void recover_from_loop(struct guest *guest)
{
	struct slots *slots = guest->ring->slots;
	uint64_t start = slots->loop_mark, end = start + sizeof(struct loop_mark);
	struct loop_mark *mark = (struct loop_mark *)ring_words(guest->ring, start, end);

	if (mark)
		mark->last_count = guest->cursor;
	slots->loop_count = guest->cursor;
	guest->cursor = end;
}

void recover_native_state(struct guest *guest, const struct point *point)
{
	guest->thread->regs.gs_base = guest->native_gs_base;
	guest->behind = point && point->pc_in == X86_NO_GPR ? point_behind(point) : 0;
	if (!point) {
		guest->cursor = guest->ring->slots->cursor;
		return;
	}
	if (point->exchange == EXCHANGE_TRIED && guest->thread->regs.eflags & X86_EFLAGS_ZF)
		point++;
	recover_registers(guest, point);
	if (point->flags & POINT_IN_LOOP)
		recover_from_loop(guest);

	uint64_t end = guest->cursor -
		       (point->flags & POINT_MARKED ? CALL_MARK_WORDS * sizeof(uint64_t) : 0);
	uint64_t *run =
		point->run ? ring_words(guest->ring, end - bytes_of_run(point->run), end) : NULL;

	if (run)
		*run = point->run;
	if (run && point->flags & POINT_HAS_RUN)
		add_last_values(guest->thread, point->run, run + 1);
	if (point->flags & POINT_INTERRUPTIBLE)
		recover_interruptible(guest, point);
}

void run_in_cache(struct guest *guest, uint32_t offset)
{
	struct thread *thread = guest->thread;
	const struct cache *cache = &host_of(thread)->cache;
	const struct point *point = cache_find_point(cache, cache->memory.address + offset);
	struct user_regs_struct *regs = &thread->regs;
	struct slots *slots = guest->ring->slots;
	uint64_t slots_address = guest->ring->area_address + SLOTS_OFFSET;

	for (int gpr = 0; gpr < X86_GPR_COUNT; gpr++)
		if (point->spilled & 1 << gpr)
			slots->gprs[gpr] = *x86_gpr_in(regs, gpr);
	slots->pc = regs->rip;
	slots->fs_base = regs->fs_base;
	slots->own_address = slots_address;
	slots->all_signals = UINT64_MAX;
	slots->is_multithreaded = thread->space->was_shared;
	slots->rseq_pointer = rseq_of(thread)->area ? rseq_of(thread)->area + RSEQ_POINTER_OFFSET
						    : slots_address + SLOT(unused_rseq_pointer);
	*x86_gpr_in(regs, point->cursor_in) = guest->cursor;
	guest->native_gs_base = regs->gs_base;
	guest->behind = 0;
	regs->gs_base = slots_address;
	regs->rip = cache->memory.address + offset;
	regs->orig_rax = NO_CALL;
	thread_run(thread, direct_begin_run(guest) ? PTRACE_CONT : PTRACE_SYSCALL, 0);
}

/* The point just before the branch names its pc, and the run without it. */
static const struct point *point_before(const struct cache *cache, uint64_t run)
{
	const struct point *points = (const struct point *)cache->hot.points->data;

	for (unsigned i = 1; i < cache->hot.points->len; i++)
		if (points[i].run == run)
			return &points[i - 1];
	return NULL;
}

bool recover_wild_branch(struct guest *guest)
{
	struct thread *thread = guest->thread;
	struct host *host = host_of(thread);
	bool calls_only = !request_logs_runs(thread->tracer->job->request);

	if (x86_is_canonical(thread->regs.rip) ||
	    maps_find(&thread->space->maps, thread->regs.rip) || guest->flavour != FLAVOUR_LOGGING)
		return false;

	uint64_t start = ring_last_run(guest->ring, guest->cursor);
	uint64_t *run = ring_words(guest->ring, start, guest->cursor);
	const struct point *before = run ? point_before(&host->cache, *run) : NULL;

	if (calls_only)
		before = cache_find_point(&host->cache, host->cache.memory.address +
								guest->ring->slots->last_branch);

	g_autoptr(lone_t) branch = before ? lone_fetch(thread, before->pc) : NULL;

	if (!branch)
		return false;
	if (run && !calls_only) {
		*run = before->run;
		guest->cursor = start + (before->run ? bytes_of_run(before->run) : 0);
	}
	thread->regs.rip = branch->pc;
	if (branch->branch == TRACERD_BRANCH_INDIRECT_CALL) {
		thread->regs.rsp += sizeof(uint64_t);
	} else if (branch->branch == TRACERD_BRANCH_RETURN) {
		uint16_t released = 0;

		if (branch->length >= 3 && branch->bytes[branch->length - 3] == 0xc2)
			memcpy(&released, branch->bytes + branch->length - 2, sizeof(released));
		thread->regs.rsp -= sizeof(uint64_t) + released;
	}
	return true;
}
