#include "daemon/engines/translate/routines.h"

#include <sys/syscall.h>

#define OPCODE_MOVZX_BYTE 0x0fb6
#define OPCODE_GROUP_FF 0xff
#define GROUP_FF_JUMP 4

static void jump_through(struct assembler *a, int32_t slot)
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

static void begin_routine(struct assembler *a, uint16_t flags)
{
	a->state = point_between_blocks(0);
	a->state.pc_in = SCRATCH;
	a->state.flags = flags;
}

/* The worker takes over at the syscall stop. With no worker, the thread goes on natively. */
static void emit_doorbell(struct assembler *a)
{
	put_pc_in_slot(a);
	put_cursor_in_slot(a);
	asm_spill(a, X86_RAX);
	if (!(a->state.spilled & 1 << X86_RCX))
		asm_spill(a, X86_RCX);
	asm_constant(a, X86_RAX, SYS_getpid);
	ASM(a, 0x0f, 0x05); /* syscall */
	asm_unspill(a, X86_RAX);
	asm_unspill(a, X86_RCX);
	asm_unspill(a, SCRATCH);
	asm_unspill(a, CURSOR);
	jump_through(a, SLOT(pc));
}

void emit_native_jump(struct assembler *a, uint64_t pc)
{
	put_cursor_in_slot(a);
	asm_unspill(a, SCRATCH);
	asm_unspill(a, CURSOR);
	ASM(a, 0xff, 0x25, 0, 0, 0, 0); /* jmp [rip] */
	asm_data(a, &pc, sizeof(pc));
}

void emit_stamp(struct assembler *a)
{
	enum x86_gpr cursor = a->state.cursor_in;

	asm_spill(a, X86_RAX);
	asm_spill(a, X86_RCX);
	asm_spill(a, X86_RDX);
	ASM(a, 0x0f, 0x01, 0xf9); /* rdtscp: waits for all before it */
	asm_with_memory(a, false, 0x89, X86_RAX, at_register(cursor, 8), NULL, 0);
	asm_with_memory(a, false, 0x89, X86_RDX, at_register(cursor, 12), NULL, 0);
	asm_store(a, at_register(cursor, 16), X86_RCX);
	asm_store_constant(a, at_register(cursor, 0), RUN_STAMP);
	asm_unspill(a, X86_RAX);
	asm_unspill(a, X86_RCX);
	asm_unspill(a, X86_RDX);
	asm_lea(a, cursor, at_register(cursor, 24));
}

void emit_segment_test(struct assembler *a)
{
	asm_with_register(a, false, 0x8b, X86_RCX, a->state.cursor_in);
	ASM(a, 0x0f, 0xb6, 0xcd); /* movzx ecx, ch */
}

static struct x86_address in_segment_table(int32_t table)
{
	struct x86_address address = at_slot(table);

	address.index = SCRATCH;
	address.scale = sizeof(uint64_t);
	return address;
}

/* Counting code has no ring. Its count steps over the margin, and `produced` says how often. */
static void emit_publish_segment(struct assembler *a, enum flavour flavour)
{
	asm_load(a, X86_RCX, at_slot(SLOT(produced)));
	asm_with_register(a, false, OPCODE_MOVZX_BYTE, SCRATCH, X86_RCX);
	asm_lea(a, X86_RCX, at_register(X86_RCX, 1));
	if (flavour == FLAVOUR_LOGGING) {
		asm_store(a, in_segment_table(SLOT(segment_ends)), CURSOR);
		asm_load(a, CURSOR, in_segment_table(SLOT(next_segments)));
	} else {
		asm_lea(a, CURSOR, at_register(CURSOR, SEGMENT_MARGIN));
	}
	a->state.flags |= POINT_UNPUBLISHED;
	asm_store(a, at_slot(SLOT(produced)), X86_RCX);
	a->state.flags &= ~POINT_UNPUBLISHED;
}

static uint32_t emit_next_segment(struct assembler *a, struct routines *routines,
				  enum flavour flavour)
{
	uint32_t start = a->at;

	begin_routine(a, 0);
	put_pc_in_slot(a);
	asm_spill(a, X86_RCX);
	emit_publish_segment(a, flavour);

	/* The top byte of produced - limit is 0 unless that is negative. */
	asm_load(a, SCRATCH, at_slot(SLOT(limit)));
	asm_with_register(a, true, 0xf7, 2, SCRATCH); /* not */
	asm_lea(a, X86_RCX,
		(struct x86_address){
			.base = X86_RCX, .index = SCRATCH, .scale = 1, .displacement = 1});
	ASM(a, 0x48, 0x0f, 0xc9); /* bswap rcx */
	asm_with_register(a, false, OPCODE_MOVZX_BYTE, X86_RCX, X86_RCX);

	uint32_t at_limit = asm_short_jump(a, OPCODE_JRCXZ, 0);
	struct point state = a->state;

	asm_unspill(a, X86_RCX);
	if (flavour == FLAVOUR_LOGGING)
		asm_jump(a, routines->stamp);
	else
		jump_through(a, SLOT(resume));

	asm_land(a, at_limit);
	a->state = state;
	asm_unspill(a, X86_RCX);
	asm_load(a, SCRATCH, at_slot(SLOT(pc)));
	asm_jump(a, routines->doorbell);
	return start;
}

void routines_write(struct assembler *a, struct routines *routines)
{
	routines->doorbell = a->at;
	begin_routine(a, 0);
	emit_doorbell(a);

	routines->lookup_missed = a->at;
	begin_routine(a, POINT_LOOKUP_MISSED);
	a->state.spilled |= 1 << X86_RCX;
	emit_doorbell(a);

	routines->stamp = a->at;
	begin_routine(a, 0);
	a->state.pc_in = IN_SLOT;
	emit_stamp(a);
	jump_through(a, SLOT(resume));

	for (int flavour = 0; flavour < FLAVOURS; flavour++)
		routines->next_segment[flavour] = emit_next_segment(a, routines, flavour);
}
