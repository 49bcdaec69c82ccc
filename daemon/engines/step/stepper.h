/* Has a thread run one instruction, by the trap flag. */
#pragma once

#include "daemon/engines/step/single.h"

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
	struct single single;
	uint64_t abort_pc;
	bool program_traps; /* the program had set the trap flag itself */
	uint64_t signal_mask;
	siginfo_t blocked_trap; /* si_signo is set while one is kept back */
};

/* These two have the contract of engine_ops.enter and engine_ops.leave. */
void stepper_enter(struct stepper *stepper, GHashTable *lone_cache, struct thread *thread);
bool stepper_leave(struct stepper *stepper, struct thread *thread, siginfo_t *signal);
