/* What the instruction at a fault tried to do, as members of a crash's facts. */
#pragma once

#include "daemon/worker/ptrace/state/thread.h"

#include <jansson.h>

/* A thread as a signal found it. */
struct fault {
	siginfo_t signal;
	struct user_regs_struct regs;
	size_t xsave_size;
	uint8_t xsave[];
};

/* The caller frees it. */
struct fault *fault_take(const struct thread *thread, const siginfo_t *signal);
/* Whether the signal frame at this stack pointer still has the fault's context. */
bool fault_is_in_frame(const struct fault *fault, const struct thread *thread, uint64_t frame);
void fault_describe(json_t *facts, struct thread *thread, struct fault *fault);
/* Addresses are text, as JSON's numbers cannot hold all of them. */
void set_address(json_t *object, const char *name, uint64_t address);
