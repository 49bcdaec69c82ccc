/* The registers from which an instruction's addresses follow. */
#pragma once

#include "common/x86/instruction.h"
#include "common/x86/xsave.h"

#include <sys/user.h>

#define X86_VECTOR_SIZE 64

struct x86_state {
	uint64_t gprs[X86_GPR_COUNT];
	uint64_t fs_base, gs_base;
	/* In the standard XSAVE layout, as NT_X86_XSTATE gives it. Only vector values need it. */
	const uint8_t *xsave;
	size_t xsave_size;
	const struct x86_xsave_layout *layout; /* NULL: this CPU's */
	/* Reads the target's memory. Only xrstor needs it, for the area's header. */
	bool (*read)(void *context, uint64_t address, void *out, size_t size);
	void *context;
};

/* Sets the general registers and segment bases, and leaves the rest. */
void x86_state_load(struct x86_state *state, const struct user_regs_struct *regs);
unsigned long long *x86_gpr_in(struct user_regs_struct *regs, enum x86_gpr gpr);

uint64_t x86_state_address(const struct x86_state *state, const struct x86_address *address);

/* These read state->xsave. A register that it does not hold reads as 0. */
void x86_state_vector(const struct x86_state *state, unsigned reg, uint8_t out[X86_VECTOR_SIZE]);
int64_t x86_state_element(const struct x86_state *state, unsigned reg, unsigned size,
			  unsigned index);
uint64_t x86_state_opmask(const struct x86_state *state, unsigned reg);
uint64_t x86_state_mmx(const struct x86_state *state, unsigned reg);

const struct x86_xsave_layout *x86_state_layout(const struct x86_state *state);

static inline int64_t x86_sign_extend(uint64_t value, unsigned size)
{
	unsigned unused_bits = 64 - 8 * size;

	return (int64_t)(value << unused_bits) >> unused_bits;
}
