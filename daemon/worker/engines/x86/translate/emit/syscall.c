#include "daemon/worker/engines/x86/translate/emit/syscall.h"

#include "daemon/worker/record/syscalls.h"

#define FIELD(member) ((int32_t)offsetof(struct whole_syscall, member))

static void copy_slot(struct assembler *a, int32_t to, int32_t slot)
{
	asm_load(a, SCRATCH, at_slot(slot));
	asm_store(a, x86_based(CURSOR, to), SCRATCH);
}

/* A stamp, the instruction's run, and a mark. Returns their length. */
static int32_t emit_log(struct emitter *e)
{
	static const uint8_t arguments[SYSCALL_ARGUMENTS] = {X86_RDI, X86_RSI, X86_RDX,
							     X86_R10, X86_R8,  X86_R9};
	const struct scan *scan = e->plan->scan;
	uint64_t path =
		syscall_define_block(e->writer, scan->order.pc, scan->plan.block.mapping, false);
	int32_t fields = STAMP_BYTES + 2 * WORD;
	struct assembler *a = e->a;

	asm_store_constant(a, x86_based(CURSOR, 0), RUN_STAMP);
	copy_slot(a, WORD, SLOT(direct.began.ticks));
	copy_slot(a, 2 * WORD, SLOT(direct.began.cpu));
	asm_store_constant(a, x86_based(CURSOR, STAMP_BYTES), run_word(path, 0));
	asm_store_constant(a, x86_based(CURSOR, fields - WORD),
			   mark_word(MARK_SYSCALL, sizeof(struct whole_syscall) / WORD));
	copy_slot(a, fields + FIELD(number), GPR_SLOT(X86_RAX));
	for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
		copy_slot(a, fields + FIELD(arguments) + i * WORD, GPR_SLOT(arguments[i]));
	copy_slot(a, fields + FIELD(result), SLOT(direct.result));
	asm_store_constant(a, x86_based(CURSOR, fields + FIELD(pc)), scan->order.pc);
	copy_slot(a, fields + FIELD(ended_ticks), SLOT(direct.ended.ticks));
	copy_slot(a, fields + FIELD(ended_cpu), SLOT(direct.ended.cpu));
	return fields + (int32_t)sizeof(struct whole_syscall);
}

/* The rest runs only after a direct call. The worker logs any other, and starts the next block. */
static void emit_plain_syscall(struct emitter *e)
{
	const struct block_order *order = &e->plan->scan->order;
	uint64_t next_pc = order->pc + SYSCALL_LENGTH;
	struct assembler *a = e->a;

	ASM(a, 0x4c, 0x8d, 0x15, 0, 0, 0, 0); /* lea r10, [rip + distance] */

	uint32_t distance = a->at - sizeof(int32_t);

	asm_store(a, at_slot(SLOT(resume)), SCRATCH);
	emit_jump_with_pc(a, order->pc, e->cache->routines.syscall);
	asm_patch(a, distance, a->at);

	a->state = point_after_direct_call();
	if (!order->calls_only)
		asm_lea(a, CURSOR, x86_based(CURSOR, e->plan->logs_runs ? emit_log(e) : 1));
	a->state = point_between_blocks(next_pc);
	cache_link(e->cache, asm_jump(a, 0), cache_entry(e->cache, order->flavour, next_pc), false);
}

/* A 32-bit call runs at its native address, where only ptrace's stop brings the thread back. */
static void emit_compat_syscall(struct emitter *e)
{
	uint64_t pc = e->plan->scan->order.pc;
	struct assembler *a = e->a;
	uint32_t stopped = emit_unless_direct(a, 0);

	emit_jump_with_pc(a, pc, e->cache->routines.doorbell);
	asm_patch(a, stopped, a->at);
	emit_native_jump(a, pc);
}

void emit_syscall(struct emitter *e)
{
	(e->plan->scan->is_plain_syscall ? emit_plain_syscall : emit_compat_syscall)(e);
}
