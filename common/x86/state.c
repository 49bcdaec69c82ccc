#include "common/x86/state.h"

#include <string.h>

#define AT(name) offsetof(struct user_regs_struct, name)

static const uint8_t gpr_offsets[X86_GPR_COUNT] = {
	AT(rax), AT(rcx), AT(rdx), AT(rbx), AT(rsp), AT(rbp), AT(rsi), AT(rdi),
	AT(r8),	 AT(r9),  AT(r10), AT(r11), AT(r12), AT(r13), AT(r14), AT(r15),
};

void x86_state_load(struct x86_state *state, const struct user_regs_struct *regs)
{
	for (unsigned i = 0; i < X86_GPR_COUNT; i++)
		memcpy(&state->gprs[i], (const char *)regs + gpr_offsets[i], sizeof(uint64_t));
	state->fs_base = regs->fs_base;
	state->gs_base = regs->gs_base;
}

unsigned long long *x86_gpr_in(struct user_regs_struct *regs, enum x86_gpr gpr)
{
	return (unsigned long long *)((char *)regs + gpr_offsets[gpr]);
}

uint64_t x86_state_address(const struct x86_state *state, const struct x86_address *address)
{
	uint64_t sum = address->displacement;

	if (address->base != X86_NO_GPR)
		sum += state->gprs[address->base];
	if (address->index != X86_NO_GPR)
		sum += state->gprs[address->index] * address->scale;
	if (address->address32)
		sum = (uint32_t)sum;
	if (address->segment != X86_SEGMENT_NONE)
		sum += address->segment == X86_SEGMENT_FS ? state->fs_base : state->gs_base;
	return sum;
}

const struct x86_xsave_layout *x86_state_layout(const struct x86_state *state)
{
	return state->layout ? state->layout : x86_xsave_layout();
}

/* Leaves out alone if the component is in its initial state, for which XSAVE may write nothing. */
static void read_component(const struct x86_state *state, enum xsave_component component,
			   size_t offset, void *out, size_t size)
{
	if (state->xsave_size >= XSAVE_FIXED_SIZE &&
	    !(state->xsave[XSAVE_STATE_BITS_AT] >> component & 1))
		return;
	offset += x86_state_layout(state)->offsets[component];
	if (offset + size <= state->xsave_size)
		memcpy(out, state->xsave + offset, size);
}

void x86_state_vector(const struct x86_state *state, unsigned reg, uint8_t out[X86_VECTOR_SIZE])
{
	memset(out, 0, X86_VECTOR_SIZE);
	if (reg >= 16) {
		read_component(state, XSAVE_ZMM_16_31, (reg - 16) * 64, out, 64);
		return;
	}
	read_component(state, XSAVE_SSE, offsetof(struct user_fpregs_struct, xmm_space) + reg * 16,
		       out, 16);
	read_component(state, XSAVE_YMM_HIGH, reg * 16, out + 16, 16);
	read_component(state, XSAVE_ZMM_HIGH, reg * 32, out + 32, 32);
}

int64_t x86_state_element(const struct x86_state *state, unsigned reg, unsigned size,
			  unsigned index)
{
	uint8_t vector[X86_VECTOR_SIZE];
	uint64_t element = 0;

	x86_state_vector(state, reg, vector);
	memcpy(&element, vector + index * size, size);
	return x86_sign_extend(element, size);
}

uint64_t x86_state_opmask(const struct x86_state *state, unsigned reg)
{
	uint64_t mask = 0;

	read_component(state, XSAVE_OPMASK, reg * sizeof(mask), &mask, sizeof(mask));
	return mask;
}

uint64_t x86_state_mmx(const struct x86_state *state, unsigned reg)
{
	uint16_t status = 0;
	uint64_t value = 0;

	/* The area lists the registers from the top of the x87 stack; MMX numbers are physical. */
	read_component(state, XSAVE_X87, offsetof(struct user_fpregs_struct, swd), &status,
		       sizeof(status));
	unsigned slot = (reg - (status >> 11)) & 7;

	read_component(state, XSAVE_X87, offsetof(struct user_fpregs_struct, st_space) + slot * 16,
		       &value, sizeof(value));
	return value;
}
