/* Which instruction to sample, when a timer has found a thread at some pc. */
#pragma once

#include "daemon/worker/engines/x86/sites/code.h"

struct aim {
	uint64_t pc; /* 0 if no instruction near by touches memory */
	/* Its addresses need registers that perf does not copy: vectors, masks, the fs base. */
	bool needs_stop;
	bool is_rep;
};

/*
 * A timer lands after the instruction that took the time, so this looks back from pc, and ahead
 * only if there is nothing behind. It is a guess, which a breakpoint then has to confirm.
 */
struct aim aim_from(const struct code *code, uint64_t pc);

bool instruction_needs_stop(const struct x86_instruction *instruction);
