#include "daemon/worker/engines/x86/step/stepper.h"

#include "daemon/worker/engines/x86/exact/marks.h"
#include "daemon/worker/engines/x86/step/breakpoints.h"
#include "daemon/worker/ptrace/calls/trap.h"
#include "daemon/worker/ptrace/control/resume.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <string.h>

/* A rep traps after every element. Past this many, a breakpoint is quicker. */
#define LONG_REP 8
#define X86_FLAG_RESUME 0x10000ULL

enum stepper_motion {
	STEPPER_IDLE,
	STEPPER_TO_SYSCALL,
	STEPPER_SINGLE_STEP,
	STEPPER_THROUGH_REP,	 /* at full speed, to a hardware breakpoint */
	STEPPER_THROUGH_SECTION, /* the same, for a restartable sequence */
};

struct stepper {
	enum stepper_motion motion;
	struct single single;
	uint64_t abort_pc;
	bool program_traps; /* the program had set the trap flag itself */
	uint64_t signal_mask;
	siginfo_t blocked_trap; /* si_signo is set while one is kept back */
};

static void stepper_free(struct stepper *stepper)
{
	single_clear(&stepper->single);
	g_free(stepper);
}

static DEFINE_PART(struct stepper, stepper_of, thread, g_new0(struct stepper, 1), stepper_free)

	static bool blocks_trap(const struct stepper *stepper)
{
	return stepper->signal_mask & signal_bit(SIGTRAP);
}

static void move(struct stepper *stepper, struct thread *thread)
{
	thread_run(thread,
		   stepper->motion == STEPPER_SINGLE_STEP ? PTRACE_SINGLESTEP : PTRACE_SYSCALL, 0);
}

/*
 * The kernel emulates a vsyscall and returns to the caller, and the trap comes only after the
 * caller's next instruction. Its addresses are known unless they use the call's result.
 */
static void look_past_vsyscall(struct single *single, struct thread *thread)
{
	uint64_t other[BLOCK_MAX_VALUES] = {0}, return_pc = 0;
	struct user_regs_struct regs = thread->regs;

	space_read(thread->space, regs.rsp, &return_pc, sizeof(return_pc));
	single->lone = lone_fetch(thread, return_pc);
	if (!single->lone)
		return;
	thread->regs.rsp += sizeof(return_pc);
	lone_evaluate(single->lone, thread, false, single->run + 1);
	thread->regs.rax = ~regs.rax;
	single->values_known = lone_evaluate(single->lone, thread, false, other) &&
			       memcmp(other, single->run + 1, sizeof(other)) == 0;
	thread->regs = regs;
}

void stepper_enter(struct thread *thread)
{
	struct stepper *stepper = stepper_of(thread);

	marks_enter_function(thread);
	single_begin(&stepper->single, thread);
	if (thread->regs.rip - VSYSCALL_PAGE < PAGE_BYTES)
		look_past_vsyscall(&stepper->single, thread);

	const struct lone *lone = stepper->single.lone;
	struct rseq_section section;

	if (lone && (lone->special == X86_SYSCALL || lone->special == X86_INT80)) {
		stepper->motion = STEPPER_TO_SYSCALL;
		move(stepper, thread);
		return;
	}

	const char *obstacle = trap_prepare_step(thread);

	if (obstacle) {
		g_autofree char *reason = g_strconcat(IGNORES_TRAP, obstacle, NULL);

		thread_give_up(thread, reason);
		thread->in_engine = false;
		thread_resume(thread);
		return;
	}
	/* The kernel resets the handler of a forced signal that is blocked. */
	thread_get_signal_mask(thread, &stepper->signal_mask);
	if (blocks_trap(stepper))
		thread_set_signal_mask(thread, stepper->signal_mask & ~signal_bit(SIGTRAP));
	stepper->program_traps = thread->regs.eflags & X86_FLAG_TRAP;
	stepper->motion = STEPPER_SINGLE_STEP;

	if (single_arms_section(&stepper->single, thread, &section)) {
		/* Any stop aborts the sequence. A timer ends the run if it leaves by another way.
		 */
		stepper->motion = STEPPER_THROUGH_SECTION;
		breakpoints_set(thread, (uint64_t[]){section.start + section.length, section.abort},
				2);
		RECORD_EVENT(recorder_of(thread), TRACERD_RSEQ_ENTER, section.start,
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
	uint8_t special = stepper->single.lone ? stepper->single.lone->special : X86_ORDINARY,
		pushed;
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

static void conclude_section(const struct stepper *stepper, struct thread *thread)
{
	thread_interrupt_at(thread, 0);
	if (thread->regs.rip == stepper->abort_pc)
		RECORD_EVENT(recorder_of(thread), TRACERD_RSEQ_ABORT, 0, stepper->abort_pc);
	else
		rseq_abort_if_inside(thread);
}

static void conclude(struct stepper *stepper, struct thread *thread, bool own_trap)
{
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
	hide_trap_flag(stepper, thread, single_conclude(&stepper->single, thread, own_trap));
}

bool stepper_leave(struct thread *thread, siginfo_t *signal)
{
	struct stepper *stepper = stepper_of(thread);
	bool own_trap = is_own_trap(stepper, signal);

	if (stepper->motion == STEPPER_TO_SYSCALL) {
		/* With its syscall patched away, the thread ran on freely. */
		if (single_was_patched(&stepper->single, thread))
			single_record_loss(&stepper->single, thread);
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
