/* Runs and records one instruction of a thread. The translator uses it for what it cannot copy. */
#pragma once

#include "daemon/engines/step/unfinished.h"

enum stepper_motion {
	STEPPER_IDLE,
	STEPPER_TO_SYSCALL,
	STEPPER_SINGLE_STEP,
	STEPPER_THROUGH_REP,	 /* at full speed, to a hardware breakpoint */
	STEPPER_THROUGH_SECTION, /* the same, for a restartable sequence */
};

struct stepper {
	enum stepper_motion motion;
	struct lone *lone; /* NULL if the bytes are no instruction */
	uint64_t run[1 + BLOCK_MAX_VALUES];
	uint64_t start_pc, start_sp, abort_pc;
	bool values_known;
	bool program_traps; /* the program had set the trap flag itself */
	uint64_t signal_mask;
	siginfo_t blocked_trap; /* si_signo is set while one is kept back */
	struct unfinished unfinished;
};

void stepper_clear(struct stepper *stepper);

/* Reports the entry of --function, if the thread stands there. */
void stepper_mark_function(struct thread *thread);

/* These two have the contract of engine_ops.enter and engine_ops.leave. */
void stepper_enter(struct stepper *stepper, GHashTable *lone_cache, struct thread *thread);
bool stepper_leave(struct stepper *stepper, struct thread *thread, siginfo_t *signal);
