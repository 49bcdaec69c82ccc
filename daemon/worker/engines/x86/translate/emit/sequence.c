#include "daemon/worker/engines/x86/translate/emit/sequence.h"

#include "daemon/worker/engines/x86/translate/emit/prologue.h"

#include <string.h>

/*
 * The kernel aborts from anywhere inside and does not say from where. So the same two registers are
 * ours throughout, every instruction is a run of its own, and a slot says when rcx is borrowed.
 */
struct sequence {
	struct emitter emitter;
	const struct source *source;
	struct block_order order; /* for one instruction at a time */
	struct rseq_section native;
	uint32_t abort_handler;
	unsigned count;
	struct member {
		uint64_t pc, branch_target; /* the latter is 0 for none */
		uint32_t code, branch_site;
	} members[BLOCK_MAX_INSTRUCTIONS];
	bool is_volatile;
	uint8_t bytes[BLOCK_MAX_INSTRUCTIONS * X86_MAX_LENGTH];
};

static int find_member(const struct sequence *s, uint64_t pc)
{
	for (unsigned i = 0; i < s->count; i++)
		if (s->members[i].pc == pc)
			return (int)i;
	return -1;
}

static bool scan_member(struct sequence *s, struct scan *scan, uint64_t pc)
{
	s->order.pc = pc;
	return scan_one(scan, s->source, &s->order);
}

/* Lists the instructions. Returns false if one cannot be part of a translated sequence. */
static bool survey(struct sequence *s, struct scan *scan, enum x86_gpr *cursor,
		   enum x86_gpr *scratch)
{
	const struct block_instruction *instruction = &scan->plan.block.instructions[0];
	uint16_t gprs_used = 0;

	for (uint64_t pc = s->native.start; rseq_section_contains(&s->native, pc);
	     pc += instruction->length) {
		if (s->count == BLOCK_MAX_INSTRUCTIONS || !scan_member(s, scan, pc) ||
		    instruction->branch > TRACERD_BRANCH_CONDITIONAL ||
		    x86_is_interruptible(instruction->flags) || scan->check == CHECK_BYTES)
			return false;
		memcpy(s->bytes + (pc - s->native.start), instruction->bytes, instruction->length);
		s->is_volatile |= scan->is_volatile;
		s->members[s->count++] =
			(struct member){pc, instruction->branch ? instruction->target : 0, 0, 0};
		gprs_used |= scan->gprs_used;
	}
	for (unsigned i = 0; i < s->count; i++)
		if (rseq_section_contains(&s->native, s->members[i].branch_target) &&
		    find_member(s, s->members[i].branch_target) < 0)
			return false;
	return choose_registers(gprs_used, cursor, scratch);
}

static void borrow_rcx(struct assembler *a)
{
	asm_spill(a, X86_RCX);
	asm_store_constant(a, at_slot(SLOT(rcx_borrowed)), 1);
}

static void return_rcx(struct assembler *a)
{
	asm_unspill(a, X86_RCX);
	asm_store_constant(a, at_slot(SLOT(rcx_borrowed)), 0);
}

static void emit_mark(struct sequence *s, enum mark kind, const uint64_t *fields, unsigned first,
		      unsigned count)
{
	struct emitter *e = &s->emitter;

	if (s->order.flavour != FLAVOUR_LOGGING)
		return;
	asm_store_constant(e->a, at_cursor(e, 0), mark_word(kind, count));
	for (unsigned i = first; i < count; i++)
		asm_store_constant(e->a, at_cursor(e, (int32_t)(1 + i) * 8), fields[i]);
	asm_lea(e->a, e->cursor, at_cursor(e, (int32_t)(1 + count) * 8));
}

/* A descriptor left armed would outlive the cache, and a child of fork has no cache at all. */
static void emit_leave(struct sequence *s, uint64_t pc)
{
	struct emitter *e = &s->emitter;
	struct assembler *a = e->a;

	a->state.pc = pc;
	a->state.run = 0;
	asm_load(a, e->scratch, at_slot(SLOT(rseq_pointer)));
	asm_store_constant(a, x86_based(e->scratch, 0), 0);
	emitter_return_registers(e);
	cache_link(e->cache, asm_jump(a, 0), cache_entry(e->cache, s->order.flavour, pc), false);
}

static void emit_abort_handler(struct sequence *s)
{
	struct emitter *e = &s->emitter;
	struct assembler *a = e->a;

	asm_data(a, &e->cache->registration.signature, sizeof(uint32_t));
	s->abort_handler = a->at;
	a->state.pc = s->native.abort;
	a->state.flags = POINT_ABORTING;
	asm_move(a, e->scratch, X86_RCX);
	a->state.rcx_in = e->scratch;
	asm_load(a, X86_RCX, at_slot(SLOT(rcx_borrowed)));

	uint32_t not_borrowed = asm_short_jump(a, OPCODE_JRCXZ, 0);

	asm_load(a, e->scratch, at_slot(GPR_SLOT(X86_RCX)));
	asm_land(a, not_borrowed);
	asm_move(a, X86_RCX, e->scratch);
	a->state.rcx_in = X86_NO_GPR;
	asm_store_constant(a, at_slot(SLOT(rcx_borrowed)), 0);
	if (s->order.flavour == FLAVOUR_LOGGING) {
		asm_load(a, e->scratch, at_slot(SLOT(section_pc)));
		asm_store(a, at_cursor(e, 8), e->scratch);
	}
	emit_mark(s, MARK_RSEQ_ABORT, (const uint64_t[]){0, s->native.abort}, 1, 2);
	a->state.flags = 0;
	emit_leave(s, s->native.abort);
}

static void note_progress(struct emitter *e, uint64_t pc)
{
	asm_constant(e->a, e->scratch, pc);
	asm_store(e->a, at_slot(SLOT(section_pc)), e->scratch);
}

/* A full segment aborts the sequence, as a preemption might; the retry then finds a new one. */
static void emit_room_test(struct sequence *s)
{
	struct assembler *a = s->emitter.a;

	if (s->order.flavour != FLAVOUR_LOGGING)
		return;
	borrow_rcx(a);
	emit_segment_test(a);

	uint32_t room = asm_jump_if_rcx_set(a);

	asm_jump(a, s->abort_handler);
	asm_land(a, room);
	return_rcx(a);
}

/* Returns the offset just after the instruction itself. */
static uint32_t emit_member(struct sequence *s, struct member *member, struct scan *scan)
{
	const struct block_instruction *instruction = &scan->plan.block.instructions[0];
	struct emitter *e = &s->emitter;
	struct assembler *a = e->a;
	struct plan plan;

	member->code = a->at;
	scan_member(s, scan, member->pc);
	plan_block(&plan, scan);
	emitter_start_run(e, &plan);
	note_progress(e, member->pc);
	emit_room_test(s);
	if (instruction->branch == TRACERD_BRANCH_CONDITIONAL) {
		emit_commit(e, 1);
		member->branch_site = emit_conditional(e);
		return a->at;
	}
	if (instruction->branch == TRACERD_BRANCH_JUMP) {
		emitter_advance(e, instruction->target);
		emit_commit(e, 1);
		member->branch_site = asm_jump(a, 0);
		return a->at;
	}
	emit_values(e, false);
	emit_plain(e);

	uint32_t after = a->at;

	emit_commit(e, 1);
	return after;
}

static void emit_members(struct sequence *s, struct entry *entry, struct scan *scan,
			 enum x86_gpr cursor, enum x86_gpr scratch)
{
	struct emitter *e = &s->emitter;
	struct assembler *a = e->a;
	uint64_t end = s->native.start + s->native.length;
	struct rseq_section descriptor = {.flags = s->native.flags};

	asm_align(a, DESCRIPTOR_ALIGNMENT);

	uint32_t descriptor_at = a->at;

	asm_data(a, &descriptor, sizeof(descriptor));
	emit_prologue(e->cache, entry, false, true);
	if (s->is_volatile) {
		entry->copy = g_memdup2(s->bytes, s->native.length);
		emit_verification(e->cache, entry);
	}
	emitter_borrow_registers(e, cursor, scratch);

	struct point inside = a->state;
	uint32_t over_handler = asm_jump(a, 0);

	emit_abort_handler(s);
	asm_patch(a, over_handler, a->at);
	a->state = inside;
	emit_mark(s, MARK_RSEQ_ENTER, (const uint64_t[]){s->native.start, end, s->native.abort}, 0,
		  3);
	note_progress(e, s->native.start);
	borrow_rcx(a);
	asm_load(a, X86_RCX, at_slot(SLOT(rseq_pointer)));
	asm_constant(a, e->scratch, a->address + descriptor_at);
	asm_store(a, x86_based(X86_RCX, 0), e->scratch);
	descriptor.start = a->address + a->at;
	return_rcx(a);
	for (unsigned i = 0; i < s->count; i++)
		descriptor.length =
			a->address + emit_member(s, &s->members[i], scan) - descriptor.start;
	descriptor.abort = a->address + s->abort_handler;
	memcpy(a->memory + descriptor_at, &descriptor, sizeof(descriptor));
	emit_leave(s, end);

	for (const struct member *member = s->members; member < s->members + s->count; member++) {
		int target = find_member(s, member->branch_target);

		if (!member->branch_site)
			continue;
		asm_patch(a, member->branch_site, target < 0 ? a->at : s->members[target].code);
		a->state = inside;
		if (target < 0)
			emit_leave(s, member->branch_target);
	}
}

void emit_sequence(struct cache *cache, struct writer *writer, struct entry *entry,
		   const struct source *source, const struct block_order *order,
		   const struct rseq_section *section)
{
	struct sequence s = {
		.emitter = {.cache = cache, .a = &cache->hot, .writer = writer},
		.source = source,
		.order = {.flavour = order->flavour, .calls_only = order->calls_only},
		.native = *section,
	};
	enum x86_gpr cursor, scratch;
	struct scan scan;

	entry->low = section->start;
	entry->high = section->start + section->length;
	if (survey(&s, &scan, &cursor, &scratch)) {
		entry->kind = ENTRY_LINKED;
		emit_members(&s, entry, &scan, cursor, scratch);
	} else {
		entry->kind = ENTRY_UNHOSTED;
		entry->obstacle = "it has a restartable sequence that cannot be translated";
	}
	cache_publish(cache, entry);
}
