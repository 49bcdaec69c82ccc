/* Runs one instruction on the real CPU, from any state, inside this process. */
#pragma once

#include "tests/unit/x86/support.h"

/* Fixed and low, so that 32-bit and absolute addresses reach them. No page after the data. */
#define CPU_CODE UINT64_C(0x10020000)
#define CPU_DATA UINT64_C(0x10000000)
#define CPU_DATA_SIZE 4096
#define CPU_XSAVE_MAX 4096

struct cpu {
	uint64_t gprs[X86_GPR_COUNT];
	uint64_t rflags, rip;
	uint8_t xsave[CPU_XSAVE_MAX]; /* x87 to AVX-512, in the standard layout */
	uint8_t data[CPU_DATA_SIZE];
};

void cpu_start(void);
/* Call it inside each test, since cmocka installs handlers of its own before one. */
void cpu_catch_signals(void);
/* Random vector and mask registers and data; the general registers are left alone. */
void cpu_randomise(struct cpu *cpu, GRand *random);
/* It refers to cpu. */
struct x86_state cpu_state(const struct cpu *cpu);
/* Returns 0, or the signal that the instruction raised. A rep runs to its end. */
int cpu_run(struct cpu *cpu, const struct x86_instruction *instruction);
