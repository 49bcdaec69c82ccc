#include "daemon/worker/engines/x86/translate/emit/prologue.h"

/* The table brings every target with the same low bits here, in SCRATCH and with rcx spilled. */
static void emit_landing(struct cache *cache, struct entry *entry)
{
	struct assembler *a = &cache->hot;

	entry->landing = a->at;
	a->state = point_between_blocks(0);
	a->state.pc_in = SCRATCH;
	a->state.spilled |= 1 << X86_RCX;

	uint32_t hit = asm_jump_if_equal(a, SCRATCH, entry->pc);

	entry->landing_miss_site = asm_jump(a, cache->routines.lookup_missed);
	asm_land(a, hit);
	asm_unspill(a, X86_RCX);
	a->state = point_between_blocks(entry->pc);
}

void emit_late_landing(struct cache *cache, struct entry *entry)
{
	emit_landing(cache, entry);
	asm_jump(&cache->hot, entry->code);
	cache_publish_landing(cache, entry);
}

void emit_next_segment_for(struct cache *cache, const struct entry *entry)
{
	struct assembler *a = &cache->cold;

	asm_constant(a, SCRATCH, a->address + entry->code);
	asm_store(a, at_slot(SLOT(resume)), SCRATCH);
	emit_jump_with_pc(a, entry->pc, cache->routines.next_segment);
}

void emit_prologue(struct cache *cache, struct entry *entry, bool with_landing, bool tests_cursor)
{
	struct assembler *hot = &cache->hot, *cold = &cache->cold;
	struct point testing = point_between_blocks(entry->pc);
	uint32_t failed = hot->at;

	testing.rcx_in = SCRATCH;
	hot->state = cold->state = testing;
	if (tests_cursor || cache->robust_word)
		asm_jump(hot, cold->at);
	if (with_landing)
		emit_landing(cache, entry);

	entry->code = entry->untested = hot->at;
	hot->state = point_between_blocks(entry->pc);
	if (!tests_cursor && !cache->robust_word)
		return;
	asm_move(hot, SCRATCH, X86_RCX);
	hot->state = testing;
	if (tests_cursor) {
		(entry->flavour == FLAVOUR_LOGGING ? emit_segment_test : emit_budget_test)(hot);
		asm_short_jump(hot, OPCODE_JRCXZ, failed);
	}
	/* An orphan finishes one segment after another, until it is at its limit. */
	if (cache->robust_word) {
		emit_robust_word_test(hot, cache->robust_word);
		asm_short_jump(hot, OPCODE_JRCXZ, failed);
	}
	asm_move(hot, X86_RCX, SCRATCH);
	hot->state.rcx_in = X86_NO_GPR;
	if (!cache->robust_word || !tests_cursor)
		entry->untested = hot->at;

	asm_move(cold, X86_RCX, SCRATCH);
	cold->state.rcx_in = X86_NO_GPR;
	if (entry->flavour == FLAVOUR_LOGGING)
		emit_next_segment_for(cache, entry);
	else
		emit_jump_with_pc(cold, entry->pc, cache->routines.doorbell);
}

static void emit_restore_flags(struct assembler *a)
{
	asm_flags_from_ax(a);
	asm_unspill(a, X86_RAX);
}

void emit_verification(struct cache *cache, const struct entry *entry)
{
	struct assembler *a = &cache->hot, *cold = &cache->cold;
	uint32_t size = entry->high - entry->low, piece = size >= 4 ? 4 : 1;

	asm_spill(a, X86_RAX);
	asm_flags_to_ax(a);
	a->state.flags |= POINT_READS_CODE;
	asm_constant(a, SCRATCH, entry->low);
	for (uint32_t next = 0; next < size; next += piece) {
		uint32_t at = MIN(next, size - piece);

		asm_with_memory(a, false, piece == 4 ? 0x81 : 0x80, 7,
				x86_based(SCRATCH, (int32_t)at), entry->copy + at, piece); /* cmp */
		asm_jump_if(a, CONDITION_NOT_EQUAL, cold->at);
	}
	cold->state = a->state;
	emit_restore_flags(a);
	emit_restore_flags(cold);
	emit_jump_with_pc(cold, entry->pc, cache->routines.missed);
}

void emit_call_for_help(struct cache *cache, uint64_t pc, bool if_zero)
{
	struct assembler *hot = &cache->hot, *cold = &cache->cold;
	uint32_t fine = if_zero ? asm_jump_if_rcx_set(hot) : asm_short_jump(hot, OPCODE_JRCXZ, 0);

	asm_jump(hot, cold->at);
	asm_land(hot, fine);
	cold->state = hot->state;
	cold->state.flags = 0;
	asm_store_constant(cold, at_slot(SLOT(needs_help)), 1);
	asm_unspill(cold, X86_RCX);
	asm_unspill(cold, X86_RAX);
	emit_jump_with_pc(cold, pc, cache->routines.doorbell);
}

void emit_link_test(struct cache *cache, uint64_t pc)
{
	struct x86_address address = at_slot(SLOT(links[0].address)),
			   value = at_slot(SLOT(links[0].value));
	struct assembler *a = &cache->hot;

	address.base = value.base = SCRATCH;
	asm_constant(a, SCRATCH, 0);
	asm_spill(a, X86_RCX);
	asm_spill(a, X86_RAX);
	a->state.flags |= POINT_READS_CODE;

	uint32_t again = a->at;

	asm_load(a, X86_RCX, address);

	uint32_t done = asm_short_jump(a, OPCODE_JRCXZ, 0);

	asm_load(a, X86_RCX, x86_based(X86_RCX, 0));
	asm_load(a, X86_RAX, value);
	asm_subtract_rcx_from(a, X86_RAX);
	emit_call_for_help(cache, pc, false);
	asm_lea(a, SCRATCH, x86_based(SCRATCH, sizeof(struct watch_link)));
	asm_short_jump(a, OPCODE_JUMP_SHORT, again);
	asm_land(a, done);
	a->state.flags &= ~POINT_READS_CODE;
	asm_unspill(a, X86_RCX);
	asm_unspill(a, X86_RAX);
}
