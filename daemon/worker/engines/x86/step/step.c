#include "daemon/worker/engines/x86/step/step.h"

#include "common/kernel.h"
#include "daemon/worker/engines/x86/exact/marks.h"
#include "daemon/worker/engines/x86/exact/single.h"
#include "daemon/worker/ptrace/calls/inject.h"
#include "daemon/worker/ptrace/calls/trap.h"
#include "daemon/worker/ptrace/control/resume.h"
#include "daemon/worker/ptrace/control/run.h"
#include "daemon/worker/ptrace/state/procfs.h"

#include <asm/processor-flags.h>
#include <string.h>

/* A rep traps after every element. Past this many, a breakpoint is quicker. */
#define LONG_REP 8
/* Some twenty tries at reading the clock. */
#define MAX_VDSO_STEPS 2000
#define DEBUG_CONTROL_REGISTER 7
#define IGNORES_TRAP "it ignores SIGTRAP, which a single step would undo, and "

enum stepper_motion {
	STEPPER_IDLE,
	STEPPER_TO_SYSCALL,
	STEPPER_SINGLE_STEP,
	STEPPER_THROUGH_REP,	 /* at full speed, to a hardware breakpoint */
	STEPPER_THROUGH_SECTION, /* the same, for a restartable sequence */
};

struct stepper {
	enum stepper_motion motion;
	uint64_t abort_pc;
	unsigned vdso_steps; /* in a row */
	bool program_traps;  /* the program had set the trap flag itself */
	uint64_t signal_mask;
	siginfo_t blocked_trap; /* si_signo is set while one is kept back */
};

static DEFINE_PLAIN_PART(struct stepper, stepper_of, thread);

static bool set_debug_register(const struct thread *thread, unsigned number, uint64_t value)
{
	return ptrace_word(PTRACE_POKEUSER, thread->tid,
			   offsetof(struct user, u_debugreg) + number * sizeof(value), value) == 0;
}

/* Replaces the thread's hardware breakpoints by these. False if the registers are taken. */
static bool set_breakpoints(const struct thread *thread, const uint64_t *pcs, unsigned count)
{
	uint64_t enabled = 0;

	for (unsigned i = 0; i < count; i++) {
		if (!set_debug_register(thread, i, pcs[i]))
			return false;
		enabled |= UINT64_C(1) << 2 * i;
	}
	return set_debug_register(thread, DEBUG_CONTROL_REGISTER, enabled);
}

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
	uint64_t other[BLOCK_MAX_VALUES] = {0};
	struct user_regs_struct regs = thread->regs;

	single->lone = lone_fetch(thread, space_word(thread->space, regs.rsp));
	if (!single->lone)
		return;
	thread->regs.rsp += sizeof(uint64_t);
	lone_evaluate(single->lone, thread, false, single->run + 1);
	thread->regs.rax = ~regs.rax;
	single->values_known = lone_evaluate(single->lone, thread, false, other) &&
			       memcmp(other, single->run + 1, sizeof(other)) == 0;
	thread->regs = regs;
}

static void stepper_enter(struct thread *thread)
{
	struct stepper *stepper = stepper_of(thread);
	bool is_in_vdso = maps_is_in_vdso(&thread->space->maps, thread->regs.rip);

	/* The vdso tries again if a tick came between, as on a busy machine one always does. */
	stepper->vdso_steps = is_in_vdso ? stepper->vdso_steps + 1 : 0;
	if (stepper->vdso_steps > MAX_VDSO_STEPS) {
		stepper->vdso_steps = thread->in_engine = false;
		thread_run_untraced(thread);
		return;
	}
	marks_enter_function(thread);
	single_begin(thread);
	if (thread->regs.rip - VSYSCALL_PAGE < PAGE_BYTES)
		look_past_vsyscall(single_of(thread), thread);

	const struct lone *lone = single_of(thread)->lone;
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

	if (single_arms_section(thread, &section)) {
		/* Any stop aborts it. A timer ends the run if it leaves by another way. */
		stepper->motion = STEPPER_THROUGH_SECTION;
		set_breakpoints(thread, (uint64_t[]){section.start + section.length, section.abort},
				2);
		RECORD_EVENT(recorder_of(thread), TRACERD_RSEQ_ENTER, section.start,
			     section.start + section.length, section.abort);
		stepper->abort_pc = section.abort;
		thread_run_untraced(thread);
		return;
	}
	if (lone && lone->flags & TRACERD_INSTRUCTION_REP && thread->regs.rcx > LONG_REP &&
	    !stepper->program_traps &&
	    set_breakpoints(thread, &(uint64_t){lone->pc + lone->length}, 1))
		stepper->motion = STEPPER_THROUGH_REP;
	thread->hurried = is_in_vdso;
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
	const struct lone *lone = single_of(thread)->lone;
	uint8_t special = lone ? lone->special : X86_ORDINARY, pushed;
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
		set_breakpoints(thread, NULL, 0);
		thread->regs.eflags &= ~X86_EFLAGS_RF;
	}
	if (stepper->motion == STEPPER_THROUGH_SECTION) {
		conclude_section(stepper, thread);
		return;
	}
	hide_trap_flag(stepper, thread, single_conclude(thread, own_trap));
}

static bool stepper_leave(struct thread *thread, siginfo_t *signal)
{
	struct stepper *stepper = stepper_of(thread);
	bool own_trap = is_own_trap(stepper, signal);

	if (stepper->motion == STEPPER_TO_SYSCALL) {
		/* With its syscall patched away, the thread ran on freely. */
		if (single_was_patched(thread))
			single_record_loss(thread);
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

static bool open_space(struct thread *thread, GError **error)
{
	const char *obstacle = trap_prepare_step(thread);

	return !obstacle || fail(error, ERROR_UNSUPPORTED, IGNORES_TRAP "%s", obstacle);
}

/* An ignored SIGTRAP that a step has reset is put back by calls of ours. */
static const char *syscall_entry(struct thread *thread)
{
	return trap_was_reset(thread->process) ? inject_obstacle_ahead(thread) : NULL;
}

bool step_run(const struct job *job, GError **error)
{
	static const struct driver driver = {
		.name = "step",
		.stops_at_syscalls = true,
		.remedy = "; --mode sample can trace it",
		.open = open_space,
		.enter = stepper_enter,
		.leave = stepper_leave,
		.syscall_entry = syscall_entry,
	};

	return tracer_run(job, &driver, NULL, error);
}
