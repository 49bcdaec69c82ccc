#include "daemon/worker/engines/x86/translate/emit/hooks.h"

#include "daemon/worker/engines/x86/translate/emit/strings.h"

#define ENTRY_FIELD(name) (WORD + (int32_t)offsetof(struct hook_entry, name))
#define RETURN_TARGET WORD
#define RETURN_VALUE (3 * WORD)
#define CALL_MARK_BYTES (CALL_MARK_WORDS * WORD)
/* Or a return address smashed with 0 would match the last word of other marks. */
#define KEY_BIAS 0x5bd1e995

/* rcx must be spilled. */
static void emit_ticks(struct assembler *a, struct x86_address to)
{
	asm_spill(a, X86_RAX);
	asm_spill(a, X86_RDX);
	asm_load(a, X86_RCX, at_slot(SLOT(is_multithreaded)));

	uint32_t alone = asm_short_jump(a, OPCODE_JRCXZ, 0);

	ASM(a, 0x0f, 0x01, 0xf9); /* rdtscp: waits for the load that brought the pointer */

	uint32_t done = asm_short_jump(a, OPCODE_JUMP_SHORT, 0);

	asm_land(a, alone);
	ASM(a, 0x0f, 0x31); /* rdtsc */
	asm_land(a, done);
	asm_with_memory(a, false, 0x89, X86_RAX, to, NULL, 0);
	to.displacement += sizeof(uint32_t);
	asm_with_memory(a, false, 0x89, X86_RDX, to, NULL, 0);
	asm_unspill(a, X86_RAX);
	asm_unspill(a, X86_RDX);
}

/* The slot has the stack pointer negated, as only an addition leaves the flags alone. */
static void emit_await_return(struct emitter *e)
{
	asm_lea(e->a, e->scratch, x86_based(X86_RSP, -1));
	asm_with_register(e->a, true, 0xf7, 2, e->scratch); /* not */
	asm_store(e->a, at_slot(SLOT(awaited_sp)), e->scratch);
}

/* The innermost call's time serves for those around it, unless one of them has a HOOK_OUT. */
static void emit_await_unless_out(struct emitter *e)
{
	struct assembler *a = e->a;

	asm_load(a, X86_RCX, at_slot(SLOT(awaited_out)));

	uint32_t some = asm_jump_if_rcx_set(a);

	emit_await_return(e);
	asm_land(a, some);
}

static void emit_copy_slot(struct assembler *a, int32_t to, int32_t from)
{
	asm_load(a, X86_RCX, at_slot(from));
	asm_store(a, at_slot(to), X86_RCX);
}

/* cudaMalloc may call posix_memalign. Only the outermost of such calls is kept meanwhile. */
static void emit_keep_outer_call(struct emitter *e)
{
	struct assembler *a = e->a;

	asm_spill(a, X86_RCX);
	asm_load(a, X86_RCX, at_slot(SLOT(outer_out)));

	uint32_t is_kept = asm_jump_if_rcx_set(a);

	emit_copy_slot(a, SLOT(outer_sp), SLOT(awaited_sp));
	emit_copy_slot(a, SLOT(outer_out), SLOT(awaited_out));
	asm_land(a, is_kept);
	asm_unspill(a, X86_RCX);
}

static void emit_await_outer_call(struct assembler *a)
{
	asm_store_constant(a, at_slot(SLOT(awaited_sp)), 0);
	asm_load(a, X86_RCX, at_slot(SLOT(outer_out)));

	uint32_t none = asm_short_jump(a, OPCODE_JRCXZ, 0);

	asm_store_constant(a, at_slot(SLOT(outer_out)), 0);
	asm_store(a, at_slot(SLOT(awaited_out)), X86_RCX);
	emit_copy_slot(a, SLOT(awaited_sp), SLOT(outer_sp));
	asm_land(a, none);
}

void emit_hook_entry(struct emitter *e, union hook hook, uint64_t pc)
{
	struct assembler *a = e->a;
	enum x86_gpr out = hook_register(hook, HOOK_OUT);

	if (hook.kind == HOOK_STRING) {
		emit_string_entry(e, hook, pc);
		return;
	}
	asm_store_constant(a, at_cursor(e, 0), mark_word(MARK_HOOK, HOOK_FIELDS));
	asm_store_constant(a, at_cursor(e, ENTRY_FIELD(hook)), hook.word);
	asm_store_constant(a, at_cursor(e, ENTRY_FIELD(pc)), pc);
	asm_store(a, at_cursor(e, ENTRY_FIELD(sp)), X86_RSP);
	asm_load(a, e->scratch, x86_based(X86_RSP, 0));
	asm_store(a, at_cursor(e, ENTRY_FIELD(return_pc)), e->scratch);
	for (enum hook_role role = 0; role < HOOK_ROLES; role++)
		if (hook_register(hook, role) != X86_NO_GPR)
			asm_store(a, at_cursor(e, ENTRY_FIELD(arguments[role])),
				  hook_register(hook, role));
	if (hook.kind == HOOK_DUPLICATOR) {
		emit_string_walk(e, hook, 0, pc);
		asm_store(a, at_cursor(e, ENTRY_FIELD(arguments[HOOK_SIZE])), e->scratch);
	}
	if (out != X86_NO_GPR) {
		emit_keep_outer_call(e);
		emit_await_return(e);
		asm_store(a, at_slot(SLOT(awaited_out)), out);
	}
	asm_spill(a, X86_RCX);
	if (out == X86_NO_GPR && hook.arguments[HOOK_SIZE])
		emit_await_unless_out(e);
	if (hook.arguments[HOOK_RELEASED] || hook.kind == HOOK_OFFLOAD)
		emit_ticks(a, at_cursor(e, ENTRY_FIELD(ticks)));
	else
		asm_store_constant(a, at_cursor(e, ENTRY_FIELD(ticks)), 0);
	asm_unspill(a, X86_RCX);
	asm_lea(a, e->cursor, at_cursor(e, HOOK_MARK_WORDS * WORD));
}

/* By the time that the worker sees the mark, the program may have put something else there. */
static void emit_stored_result(struct emitter *e, struct assembler *a, int32_t at)
{
	asm_load(a, X86_RCX, at_slot(SLOT(awaited_out)));

	uint32_t no_out = asm_short_jump(a, OPCODE_JRCXZ, 0);

	asm_with_register(a, false, 0x8b, X86_RCX, X86_RAX); /* mov ecx, eax */

	uint32_t succeeded = asm_short_jump(a, OPCODE_JRCXZ, 0);

	asm_store_constant(a, at_slot(SLOT(awaited_out)), 0);

	uint32_t failed = asm_short_jump(a, OPCODE_JUMP_SHORT, 0);

	asm_land(a, succeeded);
	asm_load(a, X86_RCX, at_slot(SLOT(awaited_out)));
	asm_store_constant(a, at_slot(SLOT(awaited_out)), 0);
	a->state.flags |= POINT_READS_CODE;
	asm_load(a, X86_RCX, x86_based(X86_RCX, 0));
	a->state.flags &= ~POINT_READS_CODE;
	asm_store(a, at_cursor(e, at + RETURN_VALUE), X86_RCX);
	asm_store_constant(a, at_cursor(e, at),
			   mark_word(MARK_STORING_RETURN, CALL_MARK_WORDS - 1));
	asm_land(a, no_out);
	asm_land(a, failed);
}

void emit_hook_return(struct emitter *e, int32_t at)
{
	struct assembler *a = e->a, *cold = &e->cache->cold;

	asm_store(a, at_cursor(e, at + RETURN_VALUE), X86_RAX);
	asm_spill(a, X86_RCX);
	asm_load(a, X86_RCX, at_slot(SLOT(awaited_sp)));
	asm_lea(a, X86_RCX, x86_indexed(X86_RSP, X86_RCX, 0));

	uint32_t other = asm_jump_if_rcx_set(a);

	asm_jump(a, cold->at);
	asm_land(a, other);

	cold->state = a->state;
	emit_ticks(cold, at_cursor(e, at + RETURN_TARGET));
	asm_store_constant(cold, at_cursor(e, at),
			   mark_word(MARK_TIMED_RETURN, CALL_MARK_WORDS - 1));
	emit_stored_result(e, cold, at);
	emit_await_outer_call(cold);
	asm_jump(cold, a->at);
}

uint64_t call_key(const struct block_instruction *call)
{
	return -(call->pc + call->length + KEY_BIAS);
}

/* The commit that follows moves the cursor past a mark, on both paths. */
void emit_cancelling_return(struct emitter *e, int32_t popped)
{
	struct assembler *a = e->a;

	asm_spill(a, X86_RCX);
	asm_load(a, X86_RCX, at_cursor(e, -WORD));
	asm_lea(a, X86_RCX, x86_indexed(X86_RCX, e->scratch, KEY_BIAS));

	uint32_t is_last = asm_short_jump(a, OPCODE_JRCXZ, 0);
	struct point before = a->state;

	emit_branch_mark(e);
	asm_lea(a, X86_RSP, x86_based(X86_RSP, popped));
	a->state.pc_in = e->scratch;
	a->state.advance = CALL_MARK_BYTES;

	uint32_t logged = asm_short_jump(a, OPCODE_JUMP_SHORT, 0);

	asm_land(a, is_last);
	a->state = before;
	asm_lea(a, X86_RSP, x86_based(X86_RSP, popped));
	a->state.pc_in = e->scratch;
	a->state.advance = -CALL_MARK_BYTES;
	asm_lea(a, e->cursor, at_cursor(e, -2 * CALL_MARK_BYTES));
	asm_land(a, logged);
}
