/*
 * While a killed worker dies, threads gather at the doorbell before their next call, and signals
 * gather for them. A handler that found a cache address could not unwind, as pthread_cancel must.
 * So this doorbell's call, which only a thread without a worker really makes, blocks all signals.
 * The thread then leaves by rt_sigreturn, which unblocks them and restores its pc in one step. A
 * direct thread makes the call too, and waits in between for a worker that may be alive.
 */
#include "common/x86/xsave.h"
#include "daemon/worker/engines/x86/translate/cache/routines.h"

#include <sys/syscall.h>

#define CONTEXT(member) at_slot(SLOT(exit_context.member))
#define XSAVE_AT(offset) at_slot(SLOT(exit_xsave) + (int32_t)(offset))
#define XSAVE_SOFTWARE_BYTES_AT 464
#define TILE_DATA (UINT64_C(1) << 18)
#define USER_SEGMENTS UINT64_C(0x002b000000000033) /* ss and cs */

static void emit_mask_call(struct assembler *a, int32_t new_mask)
{
	asm_load(a, X86_RSI, at_slot(SLOT(own_address)));
	asm_lea(a, X86_RDX, x86_based(X86_RSI, SLOT(exit_context.uc_sigmask)));
	asm_lea(a, X86_RSI, x86_based(X86_RSI, new_mask));
	asm_constant(a, X86_RDI, SIG_SETMASK);
	asm_constant(a, X86_R10, sizeof(uint64_t));
	asm_constant(a, X86_RAX, SYS_rt_sigprocmask);
	ASM(a, 0x0f, 0x05); /* syscall */
}

/* Jumps away unless rcx is 0. */
static void emit_unless_zero(struct assembler *a, uint32_t to)
{
	uint32_t zero = asm_short_jump(a, OPCODE_JRCXZ, 0);

	asm_jump(a, to);
	asm_land(a, zero);
}

static void emit_copy(struct assembler *a, struct x86_address to, int32_t slot)
{
	asm_load(a, X86_RCX, at_slot(slot));
	asm_store(a, to, X86_RCX);
}

/* The kernel restores only the x87 and SSE registers from an area that lacks these marks. */
static void emit_save_vectors(struct assembler *a)
{
	uint64_t features = x86_xsave_layout()->enabled & ~TILE_DATA;
	uint64_t size = x86_xsave_extent(x86_xsave_layout(), features);

	asm_constant(a, X86_RAX, (uint32_t)features);
	asm_constant(a, X86_RDX, features >> 32);
	asm_with_memory(a, true, 0x0fae, 4, XSAVE_AT(0), NULL, 0); /* xsave64 */
	asm_store_constant(a, XSAVE_AT(XSAVE_SOFTWARE_BYTES_AT),
			   FP_XSTATE_MAGIC1 | (size + FP_XSTATE_MAGIC2_SIZE) << 32);
	asm_store_constant(a, XSAVE_AT(XSAVE_SOFTWARE_BYTES_AT + 8), features);
	asm_store_constant(a, XSAVE_AT(XSAVE_SOFTWARE_BYTES_AT + 16), size);
	asm_store_constant(a, XSAVE_AT(size), FP_XSTATE_MAGIC2);
}

static void emit_signal_return(struct assembler *a)
{
	static const uint8_t places[X86_GPR_COUNT] = {
		REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
		REG_R8,	 REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};

	for (int gpr = 0; gpr < X86_GPR_COUNT; gpr++) {
		struct x86_address to = CONTEXT(uc_mcontext.gregs);

		to.displacement += places[gpr] * sizeof(greg_t);
		if (a->state.spilled & 1 << gpr)
			emit_copy(a, to, GPR_SLOT(gpr));
		else
			asm_store(a, to, gpr);
	}
	emit_copy(a, CONTEXT(uc_mcontext.gregs[REG_RIP]), SLOT(pc));
	asm_store(a, CONTEXT(uc_mcontext.gregs[REG_EFL]), X86_R11); /* as syscall has left them */
	asm_store_constant(a, CONTEXT(uc_mcontext.gregs[REG_CSGSFS]), USER_SEGMENTS);
	/* The kernel leaves the thread's signal stack alone if this one is invalid. */
	asm_store_constant(a, CONTEXT(uc_stack.ss_flags), SS_ONSTACK | SS_DISABLE);
	emit_save_vectors(a);
	asm_load(a, X86_RSI, at_slot(SLOT(own_address)));
	asm_lea(a, X86_RCX, x86_based(X86_RSI, SLOT(exit_xsave)));
	asm_store(a, CONTEXT(uc_mcontext.fpregs), X86_RCX);
	asm_lea(a, X86_RSP, x86_based(X86_RSI, SLOT(exit_context)));
	asm_constant(a, X86_RAX, SYS_rt_sigreturn);
	ASM(a, 0x0f, 0x05); /* syscall */
}

uint32_t emit_syscall_doorbell(struct assembler *a)
{
	static const uint8_t used[] = {X86_RAX, X86_RCX, X86_RDX, X86_RSI,
				       X86_RDI, SCRATCH, CURSOR};
	struct point start = a->state;

	a->state.pc_in = a->state.cursor_in = IN_SLOT;
	for (size_t i = 0; i < G_N_ELEMENTS(used); i++)
		a->state.spilled |= 1 << used[i];

	uint32_t unblock_and_leave = a->at;

	emit_mask_call(a, SLOT(exit_context.uc_sigmask));

	uint32_t leave = a->at;

	for (size_t i = 0; i < G_N_ELEMENTS(used); i++)
		asm_unspill(a, used[i]);
	emit_jump_through(a, SLOT(pc));

	uint32_t entrance = a->at;

	a->state = start;
	emit_save_position(a);
	for (size_t i = 0; i < G_N_ELEMENTS(used); i++)
		asm_spill(a, used[i]);
	emit_mask_call(a, SLOT(all_signals));
	a->state.flags |= POINT_MASKED;

	uint32_t stops = emit_unless_direct(a, 0);

	emit_wait_for_worker(a);
	asm_constant(a, X86_RAX, 0);
	asm_patch(a, stops, a->at);
	/* A worker that has only paused the thread has made that getpid. */
	asm_move(a, X86_RCX, X86_RAX);
	emit_unless_zero(a, leave);
	/* The kernel takes AMX's tiles only from some threads. Those that use them go the plain
	 * way. */
	if (x86_xsave_layout()->enabled & TILE_DATA) {
		asm_constant(a, X86_RCX, 1);
		ASM(a, 0x0f, 0x01, 0xd0); /* xgetbv: the components in use */
		ASM(a, 0x0f, 0xc8);	  /* bswap eax */
		ASM(a, 0x0f, 0xb6, 0xcc); /* movzx ecx, ah */
		emit_unless_zero(a, unblock_and_leave);
	}
	emit_signal_return(a);
	return entrance;
}
