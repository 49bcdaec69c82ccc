/* The registers from which an instruction's addresses follow. */
#pragma once

#include "common/x86/instruction.h"

#include <sys/user.h>

struct x86_state {
	uint64_t gprs[X86_GPR_COUNT];
	uint64_t fs_base, gs_base;
	/* In the standard XSAVE layout, as NT_X86_XSTATE gives it. Only vector values need it. */
	const uint8_t *xsave;
	size_t xsave_size;
	/* Reads the target's memory. Only xrstor needs it, for the area's header. */
	bool (*read)(void *context, uint64_t address, void *out, size_t size);
	void *context;
};

/* Sets the general registers and segment bases, and leaves the rest. */
void x86_state_load(struct x86_state *state, const struct user_regs_struct *regs);
unsigned long long *x86_gpr_in(struct user_regs_struct *regs, enum x86_gpr gpr);

/* The size of a buffer for NT_X86_XSTATE on this CPU. */
size_t x86_xsave_size(void);
