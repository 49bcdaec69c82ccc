#include "daemon/engines/step/stepper.h"

#include "daemon/engines/step/breakpoints.h"
#include "daemon/target/allocation_stops.h"
#include "daemon/target/marks.h"
#include "daemon/target/procfs.h"
#include "daemon/target/wait.h"

#include <string.h>

/* A rep traps after every element. Past this many, a breakpoint is quicker. */
#define LONG_REP 8
#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)
#define X86_FLAG_RESUME 0x10000ULL

void stepper_clear(struct stepper *stepper)
{
	g_clear_pointer(&stepper->lone, lone_unref);
	unfinished_clear(&stepper->unfinished);
}

static bool blocks_trap(const struct stepper *stepper)
{
	return stepper->signal_mask & signal_bit(SIGTRAP);
}

/* The pointer that a mov of 8 bytes to memory stores, or 0. */
static uint64_t stored_pointer(const struct lone *lone, struct user_regs_struct *regs)
{
	static const uint8_t rex_w = 0x48, mov_register = 0x89, mov_immediate = 0xc7;
	const uint8_t *at = lone->bytes + (lone->bytes[0] == 0x64 || lone->bytes[0] == 0x65);
	int32_t immediate;

	if ((at[0] & 0xf8) != rex_w)
		return 0;
	if (at[1] == mov_register)
		return *x86_gpr_in(regs, (at[2] >> 3 & 7) | (at[0] & 4) << 1);
	if (at[1] != mov_immediate)
		return 0;
	memcpy(&immediate, lone->bytes + lone->length - sizeof(immediate), sizeof(immediate));
	return immediate;
}

static bool arms_section(const struct stepper *stepper, struct thread *thread,
			 struct rseq_section *section)
{
	const struct block_operand *operand = &stepper->lone->first_operand;
	struct tracerd_record access;

	return thread->rseq.area && operand->kind == TRACERD_WRITE &&
	       operand->shape == SHAPE_FIXED &&
	       block_operand_expand(operand, stepper->run + 1, &access) &&
	       access.address == thread->rseq.area + RSEQ_POINTER_OFFSET &&
	       rseq_read_section(thread, stored_pointer(stepper->lone, &thread->regs), section);
}

/*
 * The kernel emulates a vsyscall and returns to the caller, and the trap comes only after the
 * caller's next instruction. Its addresses are known unless they use the call's result.
 */
static void look_past_vsyscall(struct stepper *stepper, GHashTable *cache, struct thread *thread)
{
	uint64_t other[BLOCK_MAX_VALUES] = {0}, return_pc = 0;
	struct user_regs_struct regs = thread->regs;

	space_read(thread->space, regs.rsp, &return_pc, sizeof(return_pc));
	stepper->lone = lone_fetch(cache, thread, return_pc);
	if (!stepper->lone)
		return;
	thread->regs.rsp += sizeof(return_pc);
	lone_evaluate(stepper->lone, thread, false, stepper->run + 1);
	thread->regs.rax = ~regs.rax;
	stepper->values_known = lone_evaluate(stepper->lone, thread, false, other) &&
				memcmp(other, stepper->run + 1, sizeof(other)) == 0;
	thread->regs = regs;
}

static void look_at_instruction(struct stepper *stepper, GHashTable *cache, struct thread *thread)
{
	g_clear_pointer(&stepper->lone, lone_unref);
	memset(stepper->run, 0, sizeof(stepper->run));
	stepper->start_pc = thread->regs.rip;
	stepper->start_sp = thread->regs.rsp;
	stepper->values_known = false;
	if (thread->regs.rip - VSYSCALL_PAGE < PAGE_BYTES) {
		look_past_vsyscall(stepper, cache, thread);
		return;
	}
	stepper->lone = lone_fetch(cache, thread, thread->regs.rip);
	if (!stepper->lone)
		return;
	stepper->values_known = lone_evaluate(stepper->lone, thread, false, stepper->run + 1);
	unfinished_take(&stepper->unfinished, stepper->lone, stepper->run + 1);
}

static void move(struct stepper *stepper, struct thread *thread)
{
	thread_run(thread,
		   stepper->motion == STEPPER_SINGLE_STEP ? PTRACE_SINGLESTEP : PTRACE_SYSCALL, 0);
}

static void refuse(struct thread *thread, const char *obstacle)
{
	GError *error = NULL;

	fail(&error, ERROR_UNSUPPORTED,
	     "cannot single-step process %d: it ignores SIGTRAP, which a step would undo, and %s",
	     thread->process->pid, obstacle);
	tracer_fail(thread->tracer, error);
	thread->in_engine = false;
	thread_resume(thread);
}

void stepper_mark_function(struct thread *thread)
{
	uint64_t return_pc = 0;

	allocations_mark_entry(thread);
	if (!space_is_function_entry(thread->space, thread->regs.rip))
		return;
	space_read(thread->space, thread->regs.rsp, &return_pc, sizeof(return_pc));
	APPLY_MARK(&thread->recorder, MARK_FUNCTION, return_pc, thread->regs.rsp);
}

void stepper_enter(struct stepper *stepper, GHashTable *lone_cache, struct thread *thread)
{
	stepper_mark_function(thread);
	look_at_instruction(stepper, lone_cache, thread);

	const struct lone *lone = stepper->lone;
	struct rseq_section section;

	if (lone && (lone->special == X86_SYSCALL || lone->special == X86_INT80)) {
		stepper->motion = STEPPER_TO_SYSCALL;
		move(stepper, thread);
		return;
	}

	const char *obstacle = trap_prepare_step(thread);

	if (obstacle) {
		refuse(thread, obstacle);
		return;
	}
	/* The kernel resets the handler of a forced signal that is blocked. */
	thread_get_signal_mask(thread, &stepper->signal_mask);
	if (blocks_trap(stepper))
		thread_set_signal_mask(thread, stepper->signal_mask & ~signal_bit(SIGTRAP));
	stepper->program_traps = thread->regs.eflags & X86_FLAG_TRAP;
	stepper->motion = STEPPER_SINGLE_STEP;

	if (stepper->values_known && arms_section(stepper, thread, &section)) {
		/* Any stop aborts the sequence. A timer ends the run if it leaves by another way.
		 */
		stepper->motion = STEPPER_THROUGH_SECTION;
		breakpoints_set(thread, (uint64_t[]){section.start + section.length, section.abort},
				2);
		RECORD_EVENT(&thread->recorder, TRACERD_RSEQ_ENTER, section.start,
			     section.start + section.length, section.abort);
		stepper->abort_pc = section.abort;
		thread_run_untraced(thread);
		return;
	}
	if (lone && lone->flags & TRACERD_INSTRUCTION_REP && thread->regs.rcx > LONG_REP &&
	    !stepper->program_traps &&
	    breakpoints_set(thread, &(uint64_t){lone->pc + lone->length}, 1))
		stepper->motion = STEPPER_THROUGH_REP;
	/* The vdso reads the clock again if a tick came between, and among many threads one always
	 * does. */
	thread->hurried = maps_is_in_vdso(&thread->space->maps, thread->regs.rip);
	move(stepper, thread);
}

static bool is_own_trap(const struct stepper *stepper, const siginfo_t *signal)
{
	return signal && signal->si_signo == SIGTRAP &&
	       signal->si_code ==
		       (stepper->motion == STEPPER_SINGLE_STEP ? TRAP_TRACE : TRAP_HWBKPT);
}

/* An event stop can come between an instruction and the delivery of its trap. */
static bool own_trap_is_pending(const struct stepper *stepper, const struct thread *thread)
{
	struct __ptrace_peeksiginfo_args which = {.nr = 1};
	siginfo_t pending;

	for (; ptrace(PTRACE_PEEKSIGINFO, thread->tid, &which, &pending) == 1; which.off++)
		if (is_own_trap(stepper, &pending))
			return true;
	return false;
}

static void hide_trap_flag(const struct stepper *stepper, struct thread *thread, bool ran)
{
	uint8_t special = stepper->lone ? stepper->lone->special : X86_ORDINARY, pushed;
	uint64_t flag_byte = thread->regs.rsp + 1;

	/* Once it has stepped a popf, the kernel takes our trap flag for the program's. */
	if (!stepper->program_traps && !(ran && (special == X86_POPF || special == X86_FAR_BRANCH)))
		thread->regs.eflags &= ~X86_FLAG_TRAP;
	if (ran && special == X86_PUSHF && !stepper->program_traps &&
	    space_read(thread->space, flag_byte, &pushed, 1)) {
		pushed &= ~(X86_FLAG_TRAP >> 8);
		space_write(thread->space, flag_byte, &pushed, 1);
	}
}

static void mark_branch(const struct stepper *stepper, struct thread *thread)
{
	const struct lone *lone = stepper->lone;
	enum mark mark;

	if (thread->tracer->follows_calls && marks_branch(lone->branch, &mark))
		APPLY_MARK(&thread->recorder, mark,
			   mark == MARK_CALL ? lone->pc + lone->length : thread->regs.rip,
			   stepper->start_sp, thread->regs.rax);
}

static bool stores_into_itself(const struct stepper *stepper)
{
	const struct lone *lone = stepper->lone;
	const struct block_operand *operand = &lone->first_operand;
	struct tracerd_record access;

	return operand->size && operand->shape == SHAPE_FIXED &&
	       block_operand_expand(operand, stepper->run + 1, &access) &&
	       access.address < lone->pc + lone->length && access.address + access.size > lone->pc;
}

/* After another thread's or process's patch, nobody can say which of the two versions ran. */
static bool was_patched_meanwhile(const struct stepper *stepper, struct thread *thread)
{
	return lone_is_overwritten(stepper->lone, thread) && !stores_into_itself(stepper);
}

static void record_loss(const struct stepper *stepper, struct thread *thread)
{
	RECORD_EVENT(&thread->recorder, TRACERD_LOSS, TRACERD_LOSS_UNTRACED_CODE, 1,
		     stepper->start_pc);
}

static void record(struct stepper *stepper, struct thread *thread)
{
	struct recorder *recorder = &thread->recorder;
	const struct lone *lone = stepper->lone;
	bool known = lone && stepper->values_known &&
		     lone_evaluate(lone, thread, true, stepper->run + 1) &&
		     !was_patched_meanwhile(stepper, thread);

	recorder_stamp(recorder);
	if (known) {
		stepper->run[0] = run_word(lone->path, lone->value_count);
		if (!thread->tracer->calls_only)
			recorder_append(recorder, stepper->run, 1 + lone->value_count);
		mark_branch(stepper, thread);
	}
	/* A load of ss puts the trap off by one instruction. */
	if (!known || (!lone->branch && lone->special != X86_FAR_BRANCH &&
		       thread->regs.rip != lone->pc + lone->length))
		record_loss(stepper, thread);
}

static void conclude_section(const struct stepper *stepper, struct thread *thread)
{
	wait_interrupt_at(thread, 0);
	if (thread->regs.rip == stepper->abort_pc)
		RECORD_EVENT(&thread->recorder, TRACERD_RSEQ_ABORT, 0, stepper->abort_pc);
	else
		rseq_abort_if_inside(thread);
}

static void conclude(struct stepper *stepper, struct thread *thread, bool own_trap)
{
	bool interruptible = stepper->lone && is_interruptible(stepper->lone->flags);
	bool ran = thread->regs.rip != stepper->start_pc || (own_trap && !interruptible);

	if (blocks_trap(stepper))
		thread_set_signal_mask(thread, stepper->signal_mask);
	if (stepper->motion != STEPPER_SINGLE_STEP) {
		breakpoints_set(thread, NULL, 0);
		thread->regs.eflags &= ~X86_FLAG_RESUME;
	}
	if (stepper->motion == STEPPER_THROUGH_SECTION) {
		conclude_section(stepper, thread);
		return;
	}
	hide_trap_flag(stepper, thread, ran);
	if (ran)
		record(stepper, thread);
	else if (interruptible && stepper->values_known)
		unfinished_save(&stepper->unfinished, stepper->lone, thread, stepper->run + 1);
}

bool stepper_leave(struct stepper *stepper, struct thread *thread, siginfo_t *signal)
{
	bool own_trap = is_own_trap(stepper, signal);

	if (stepper->motion == STEPPER_TO_SYSCALL) {
		/* With its syscall patched away, the thread ran on freely. */
		if (was_patched_meanwhile(stepper, thread))
			record_loss(stepper, thread);
		stepper->motion = STEPPER_IDLE;
		return true;
	}
	if (signal && signal->si_signo == SIGTRAP && signal->si_code <= 0 && blocks_trap(stepper)) {
		stepper->blocked_trap = *signal;
		move(stepper, thread);
		return false;
	}
	if (thread->stop == STOP_EVENT &&
	    (stepper->blocked_trap.si_signo || own_trap_is_pending(stepper, thread))) {
		move(stepper, thread);
		return false;
	}
	conclude(stepper, thread, own_trap);
	stepper->motion = STEPPER_IDLE;
	if (!own_trap || stepper->program_traps)
		return true;

	thread->in_engine = false;
	if (stepper->blocked_trap.si_signo) {
		/* The kernel puts a signal that is passed on while blocked back in the queue. */
		ptrace(PTRACE_SETSIGINFO, thread->tid, NULL, &stepper->blocked_trap);
		stepper->blocked_trap.si_signo = 0;
		thread_detour(thread, SIGTRAP);
	} else {
		thread_resume(thread);
	}
	return false;
}
