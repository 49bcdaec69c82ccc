#include "daemon/worker/engines/x86/translate/cache/routines.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#define OPCODE_MOVZX_BYTE 0x0fb6
#define OPCODE_GROUP_FF 0xff
#define GROUP_FF_JUMP 4
/* How often a waiting thread looks whether the worker has died. */
#define NAP_MS 1

void emit_jump_through(struct assembler *a, int32_t slot)
{
	asm_with_memory(a, false, OPCODE_GROUP_FF, GROUP_FF_JUMP, at_slot(slot), NULL, 0);
}

static void put_pc_in_slot(struct assembler *a)
{
	asm_store(a, at_slot(SLOT(pc)), SCRATCH);
	a->state.pc_in = IN_SLOT;
}

static void put_cursor_in_slot(struct assembler *a)
{
	asm_store(a, at_slot(SLOT(cursor)), CURSOR);
	a->state.cursor_in = IN_SLOT;
}

void emit_save_position(struct assembler *a)
{
	put_pc_in_slot(a);
	put_cursor_in_slot(a);
}

static void begin_routine(struct assembler *a, uint16_t flags)
{
	a->state = point_between_blocks(0);
	a->state.pc_in = SCRATCH;
	a->state.flags = flags;
}

uint32_t emit_unless_direct(struct assembler *a, uint32_t to)
{
	bool borrows_rcx = !(a->state.spilled & 1 << X86_RCX);

	asm_spill(a, X86_RCX);
	asm_load(a, X86_RCX, at_slot(SLOT(direct.is_on)));

	/* Hardly any stray write of the program's gives that value. */
	uint32_t is_direct = asm_jump_if_equal(a, X86_RCX, 1);
	struct point state = a->state;

	if (borrows_rcx)
		asm_unspill(a, X86_RCX);

	uint32_t site = asm_jump(a, to);

	asm_land(a, is_direct);
	a->state = state;
	if (borrows_rcx)
		asm_unspill(a, X86_RCX);
	return site;
}

static void emit_call(struct assembler *a, long number, uint32_t second, uint32_t third)
{
	asm_constant(a, X86_RSI, second);
	asm_constant(a, X86_RDX, third);
	asm_constant(a, X86_RAX, number);
	ASM(a, 0x0f, 0x05); /* syscall */
}

void emit_wait_for_worker(struct assembler *a)
{
	static const uint8_t arguments[] = {X86_RDI, X86_RSI, X86_RDX};
	uint16_t spilled = a->state.spilled;

	for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++)
		asm_spill(a, arguments[i]);
	asm_store_constant(a, at_slot(SLOT(direct.is_waiting)), 1);
	asm_load(a, X86_RDI, at_slot(SLOT(direct.bell)));
	asm_with_memory(a, false, 0xc7, 0, x86_based(X86_RDI, 0), &(uint32_t){1}, sizeof(uint32_t));
	emit_call(a, SYS_futex, FUTEX_WAKE, 1);

	uint32_t look = a->at;

	asm_load(a, X86_RCX, at_slot(SLOT(direct.life_sign)));
	asm_with_memory(a, false, OPCODE_MOVZX_BYTE, X86_RCX, x86_based(X86_RCX, 0), NULL, 0);

	uint32_t is_dead = asm_short_jump(a, OPCODE_JRCXZ, 0);

	emit_call(a, SYS_poll, 0, NAP_MS);
	asm_short_jump(a, OPCODE_JUMP_SHORT, look);
	asm_land(a, is_dead);
	for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++)
		if (!(spilled & 1 << arguments[i]))
			asm_unspill(a, arguments[i]);
}

/* The worker takes over at the syscall stop. With no worker, the thread goes on natively. */
static void emit_doorbell(struct assembler *a)
{
	put_cursor_in_slot(a);
	asm_spill(a, X86_RAX);
	asm_spill(a, X86_RCX);

	uint32_t stops = emit_unless_direct(a, 0);

	emit_wait_for_worker(a);
	asm_patch(a, stops, a->at);
	asm_constant(a, X86_RAX, SYS_getpid);
	ASM(a, 0x0f, 0x05); /* syscall */
	asm_unspill(a, X86_RAX);
	asm_unspill(a, X86_RCX);
	asm_unspill(a, SCRATCH);
	asm_unspill(a, CURSOR);
	emit_jump_through(a, SLOT(pc));
}

void emit_jump_with_pc(struct assembler *a, uint64_t pc, uint32_t routine)
{
	asm_constant(a, SCRATCH, pc);
	asm_jump(a, routine);
}

void emit_native_jump(struct assembler *a, uint64_t pc)
{
	put_cursor_in_slot(a);
	asm_unspill(a, SCRATCH);
	asm_unspill(a, CURSOR);

	/* The program may have turned alignment checks on. */
	uint8_t padding = -(a->at + 6) % sizeof(pc);

	ASM(a, 0xff, 0x25, padding, 0, 0, 0); /* jmp [rip + padding] */
	asm_align(a, sizeof(pc));
	asm_data(a, &pc, sizeof(pc));
}

void emit_blank_stamp(struct assembler *a)
{
	enum x86_gpr cursor = a->state.cursor_in;

	asm_store_constant(a, x86_based(cursor, 0), RUN_STAMP);
	asm_store_constant(a, x86_based(cursor, 8), 0);
	asm_lea(a, cursor, x86_based(cursor, STAMP_BYTES));
}

/* In this order, a stamp that is half written is blank, or has a time that is long past. */
void emit_stamp_fields(struct assembler *a, int32_t at)
{
	enum x86_gpr cursor = a->state.cursor_in;

	asm_spill(a, X86_RAX);
	asm_spill(a, X86_RCX);
	asm_spill(a, X86_RDX);
	ASM(a, 0x0f, 0x01, 0xf9); /* rdtscp: waits for all before it */
	asm_store(a, x86_based(cursor, at + 16), X86_RCX);
	asm_with_memory(a, false, 0x89, X86_RAX, x86_based(cursor, at + 8), NULL, 0);
	asm_with_memory(a, false, 0x89, X86_RDX, x86_based(cursor, at + 12), NULL, 0);
	asm_unspill(a, X86_RAX);
	asm_unspill(a, X86_RCX);
	asm_unspill(a, X86_RDX);
}

void emit_segment_test(struct assembler *a)
{
	asm_with_register(a, false, 0x8b, X86_RCX, a->state.cursor_in);
	ASM(a, 0x0f, 0xb6, 0xcd); /* movzx ecx, ch */
}

void emit_robust_word_test(struct assembler *a, uint32_t robust_word)
{
	uint32_t distance = robust_word - (a->at + 7);

	/* movzx ecx, byte [rip + distance] */
	ASM(a, 0x0f, 0xb6, 0x0d, distance, distance >> 8, distance >> 16, distance >> 24);
}

static struct x86_address in_segment_table(int32_t table)
{
	struct x86_address address = at_slot(table);

	address.index = SCRATCH;
	address.scale = sizeof(uint64_t);
	return address;
}

/* Leaves rcx 0 unless it was negative. */
static void emit_sign_of_rcx(struct assembler *a)
{
	ASM(a, 0x48, 0x0f, 0xc9); /* bswap rcx */
	asm_with_register(a, false, OPCODE_MOVZX_BYTE, X86_RCX, X86_RCX);
}

void emit_budget_test(struct assembler *a)
{
	asm_move(a, X86_RCX, a->state.cursor_in);
	emit_sign_of_rcx(a);
}

static void emit_next_segment(struct assembler *a, const struct routines *routines)
{
	begin_routine(a, 0);
	put_pc_in_slot(a);
	asm_spill(a, X86_RCX);
	asm_load(a, X86_RCX, at_slot(SLOT(produced)));
	asm_with_register(a, false, OPCODE_MOVZX_BYTE, SCRATCH, X86_RCX);
	asm_lea(a, X86_RCX, x86_based(X86_RCX, 1));
	asm_store(a, in_segment_table(SLOT(segment_ends)), CURSOR);
	asm_load(a, CURSOR, in_segment_table(SLOT(next_segments)));
	a->state.flags = POINT_UNPUBLISHED;
	asm_store(a, at_slot(SLOT(produced)), X86_RCX);
	a->state.flags = 0;

	/* produced - limit */
	asm_load(a, SCRATCH, at_slot(SLOT(limit)));
	asm_with_register(a, true, 0xf7, 2, SCRATCH); /* not */
	asm_lea(a, X86_RCX, x86_indexed(X86_RCX, SCRATCH, 1));
	emit_sign_of_rcx(a);

	uint32_t at_limit = asm_short_jump(a, OPCODE_JRCXZ, 0);
	struct point state = a->state;

	asm_unspill(a, X86_RCX);
	asm_jump(a, routines->stamp);

	asm_land(a, at_limit);
	a->state = state;
	emit_doorbell(a);
}

/* Spins for as many turns as the patience slot says, which the worker can renew once. */
static void emit_wait_for_answer(struct assembler *a)
{
	uint32_t spin = a->at;

	ASM(a, 0xf3, 0x90); /* pause */
	asm_load(a, X86_RCX, at_slot(SLOT(answer)));

	uint32_t unanswered = asm_short_jump(a, OPCODE_JRCXZ, 0);
	struct point state = a->state;

	asm_move(a, SCRATCH, X86_RCX);
	asm_unspill(a, X86_RCX);
	asm_with_register(a, false, OPCODE_GROUP_FF, GROUP_FF_JUMP, SCRATCH);

	asm_land(a, unanswered);
	a->state = state;
	asm_lea(a, SCRATCH, x86_based(SCRATCH, -1));
	asm_move(a, X86_RCX, SCRATCH);

	uint32_t tired = asm_short_jump(a, OPCODE_JRCXZ, 0);

	asm_short_jump(a, OPCODE_JUMP_SHORT, spin);
	asm_land(a, tired);
	asm_load(a, X86_RCX, at_slot(SLOT(more_patience)));
	asm_store_constant(a, at_slot(SLOT(more_patience)), 0);
	asm_move(a, SCRATCH, X86_RCX);

	uint32_t gives_up = asm_short_jump(a, OPCODE_JRCXZ, 0);

	asm_short_jump(a, OPCODE_JUMP_SHORT, spin);
	asm_land(a, gives_up);
}

/* rcx is spilled. */
static void emit_miss(struct assembler *a, bool needs_landing)
{
	put_pc_in_slot(a);
	asm_load(a, X86_RCX, at_slot(SLOT(patience)));

	uint32_t heard = asm_jump_if_rcx_set(a);

	uint32_t to_doorbell = asm_jump(a, 0);

	asm_land(a, heard);
	asm_move(a, SCRATCH, X86_RCX);
	asm_store_constant(a, at_slot(SLOT(answer)), 0);
	asm_store_constant(a, at_slot(SLOT(more_patience)), 0);
	asm_store_constant(a, at_slot(SLOT(question)),
			   needs_landing ? QUESTION_WITH_LANDING : QUESTION);
	emit_wait_for_answer(a);
	asm_patch(a, to_doorbell, a->at);
	emit_doorbell(a);
}

void routines_write(struct assembler *a, struct routines *routines, bool follows_kernel)
{
	routines->doorbell = a->at;
	begin_routine(a, 0);
	put_pc_in_slot(a);
	routines->ring_anyway = a->at;
	emit_doorbell(a);

	begin_routine(a, POINT_BEFORE_SYSCALL);

	uint32_t syscall_doorbell = emit_syscall_doorbell(a);

	begin_routine(a, 0);
	routines->syscall = emit_direct_call(a, syscall_doorbell, follows_kernel);

	routines->missed = a->at;
	begin_routine(a, POINT_MISSED);
	asm_spill(a, X86_RCX);
	emit_miss(a, false);

	routines->lookup_missed = a->at;
	begin_routine(a, POINT_MISSED | POINT_LOOKUP_MISSED);
	a->state.spilled |= 1 << X86_RCX;
	emit_miss(a, true);

	routines->touch = a->at;
	begin_routine(a, POINT_READS_CODE);
	a->state.pc_in = IN_SLOT;
	asm_load(a, SCRATCH, at_slot(SLOT(resume)));
	asm_with_memory(a, false, OPCODE_MOVZX_BYTE, SCRATCH, x86_based(SCRATCH, 0), NULL, 0);
	asm_jump(a, routines->ring_anyway);

	routines->stamp = a->at;
	begin_routine(a, 0);
	a->state.pc_in = IN_SLOT;
	emit_stamp_fields(a, 0);
	asm_store_constant(a, x86_based(CURSOR, 0), RUN_STAMP);
	asm_lea(a, CURSOR, x86_based(CURSOR, STAMP_BYTES));
	emit_jump_through(a, SLOT(resume));

	routines->next_segment = a->at;
	emit_next_segment(a, routines);
}
