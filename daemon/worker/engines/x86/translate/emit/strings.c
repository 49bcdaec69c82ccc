#include "daemon/worker/engines/x86/translate/emit/strings.h"

#include "daemon/worker/engines/x86/translate/emit/prologue.h"

#include <wchar.h>

#define FIELD(name) (WORD + (int32_t)offsetof(struct string_entry, name))
#define STRING_MARK_WORDS (1 + (int)(sizeof(struct string_entry) / WORD))
/* A signal makes a walk begin again, so it must be short beside any timer's period. */
#define LONGEST_WALK 8192
#define OPCODE_LOAD 0x8b
#define OPCODE_LOAD_BYTE 0x0fb6
#define MOST_EXITS 4

_Static_assert(STRING_MARK_WORDS <= HOOK_MARK_WORDS, "the margin has room for no more");

static void emit_element(struct emitter *e, enum x86_gpr to, enum x86_gpr pointer, unsigned width,
			 bool folds)
{
	struct x86_address element = {0, pointer, e->scratch, .scale = width};
	struct x86_address folded = at_slot(SLOT(lower_case));

	asm_with_memory(e->a, false, width == 1 ? OPCODE_LOAD_BYTE : OPCODE_LOAD, to, element, NULL,
			0);
	folded.base = to;
	if (folds)
		asm_with_memory(e->a, false, OPCODE_LOAD_BYTE, to, folded, NULL, 0);
}

static uint32_t emit_exit_if_zero(struct assembler *a)
{
	return asm_short_jump(a, OPCODE_JRCXZ, 0);
}

void emit_string_walk(struct emitter *e, union hook hook, unsigned number, uint64_t pc)
{
	const struct string_walk walk = string_walk(hook, number);
	unsigned width = hook.kind == HOOK_STRING && hook.width == sizeof(wchar_t) ? hook.width : 1;
	struct assembler *a = e->a;
	uint32_t exits[MOST_EXITS];
	unsigned exit_count = 0;

	asm_constant(a, e->scratch, 0);
	if (!walk.pointer)
		return;
	asm_spill(a, X86_RCX);
	asm_spill(a, X86_RAX);
	a->state.flags |= POINT_READS_CODE;
	if (walk.stops_at_value) {
		asm_with_register(a, false, OPCODE_LOAD, X86_RAX, X86_RSI);
		if (width == 1)
			asm_with_register(a, false, OPCODE_LOAD_BYTE, X86_RAX, X86_RAX);
	}

	uint32_t again = a->at;

	if (walk.limit) {
		asm_move(a, X86_RCX, e->scratch);
		asm_subtract_rcx_from(a, argument_register(walk.limit));
	} else if (walk.most) {
		asm_lea(a, X86_RCX, x86_based(e->scratch, -walk.most));
	}
	if (walk.limit || walk.most)
		exits[exit_count++] = emit_exit_if_zero(a);
	emit_element(e, X86_RCX, argument_register(walk.pointer), width, walk.folds);
	if (walk.stops_at_zero)
		exits[exit_count++] = emit_exit_if_zero(a);
	if (walk.compares)
		emit_element(e, X86_RAX, X86_RSI, width, walk.folds);
	if (walk.compares || walk.stops_at_value) {
		asm_subtract_rcx_from(a, X86_RAX);
		exits[exit_count++] = walk.compares ? asm_jump_if_rcx_set(a) : emit_exit_if_zero(a);
	}
	asm_lea(a, e->scratch, x86_based(e->scratch, 1));
	asm_lea(a, X86_RCX, x86_based(e->scratch, -LONGEST_WALK));
	emit_call_for_help(e->cache, pc, true);
	asm_short_jump(a, OPCODE_JUMP_SHORT, again);
	while (exit_count)
		asm_land(a, exits[--exit_count]);
	a->state.flags &= ~POINT_READS_CODE;
	asm_unspill(a, X86_RCX);
	asm_unspill(a, X86_RAX);
}

void emit_string_entry(struct emitter *e, union hook hook, uint64_t pc)
{
	struct assembler *a = e->a;

	for (unsigned number = 0; number < STRING_WALKS; number++) {
		emit_string_walk(e, hook, number, pc);
		asm_store(a, at_cursor(e, FIELD(passed) + (int32_t)number * WORD), e->scratch);
	}
	asm_store_constant(a, at_cursor(e, 0), mark_word(MARK_STRING, STRING_MARK_WORDS - 1));
	asm_store_constant(a, at_cursor(e, FIELD(hook)), hook.word);
	asm_store_constant(a, at_cursor(e, FIELD(pc)), pc);
	asm_store(a, at_cursor(e, FIELD(sp)), X86_RSP);
	asm_store(a, at_cursor(e, FIELD(first)), X86_RDI);
	asm_store(a, at_cursor(e, FIELD(second)), X86_RSI);
	if (hook_register(hook, HOOK_COUNT) != X86_NO_GPR)
		asm_store(a, at_cursor(e, FIELD(limit)), hook_register(hook, HOOK_COUNT));
	asm_lea(a, e->cursor, at_cursor(e, STRING_MARK_WORDS * WORD));
}
