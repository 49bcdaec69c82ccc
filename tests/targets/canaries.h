/* Runs code of many kinds with a known value in every register, and checks that all survive. */
#pragma once

#include "target.h"

#include <cpuid.h>

#define CANARY_LAPS 100
/* SSE, AVX and the three AVX-512 parts. The CPU leaves out those that it lacks. */
#define VECTOR_PARTS 0xe6
#define ARITHMETIC_AND_DIRECTION_FLAGS 0xcd5

/* rax and rcx come first; they count the laps up and down. */
#define CANARY_REGISTERS "rax,rcx,rdx,rbx,rbp,rsi,rdi,r8,r9,r10,r11,r12,r13,r14,r15"

struct canaries {
	uint64_t registers[15], flags, red_zone[16];
	_Alignas(64) uint8_t vectors[4096];
};

struct canaries canaries_in, canaries_out;
uint64_t canary_scratch, syscall_rcx, syscall_r11;
void carry_canaries(void);
extern const char after_canary_syscall[];

__asm__(".text\n"
	"carry_canaries:\n"
	".irp r,rbx,rbp,r12,r13,r14,r15; push %\\r; .endr\n"
	"mov $0xe6, %eax; xor %edx, %edx; xrstor canaries_in+256(%rip)\n"
	"push canaries_in+120(%rip); popf\n"
	".set at, 0; .rept 16\n"
	"mov canaries_in+128+at(%rip), %rax; mov %rax, at-128(%rsp); .set at, at+8; .endr\n"
	".set at, 0; .irp r," CANARY_REGISTERS "\n"
	"mov canaries_in+at(%rip), %\\r; .set at, at+8; .endr\n"
	/* Nothing in a lap changes a flag, and the calls step over the red zone. */
	"1: xchg %r8, canary_scratch(%rip); xchg %r8, canary_scratch(%rip)\n"
	"xchg %r15, -8(%rsp); xchg %r15, -8(%rsp)\n"
	"lea -128(%rsp), %rsp; call 4f; call *5f(%rip); push %rdx; pop %rdx; lea 128(%rsp), %rsp\n"
	"jmp *6f(%rip)\n"
	"2: jo 3f; nop\n"
	"3: lea 1(%rax), %rax; loop 1b\n"
	"mov %rax, canaries_out(%rip); mov %rcx, canaries_out+8(%rip)\n"
	"mov %r11, canaries_out+80(%rip)\n"
	"mov $39, %eax; syscall\n" /* getpid */
	"after_canary_syscall:\n"
	"mov %rcx, syscall_rcx(%rip); mov %r11, syscall_r11(%rip)\n"
	"mov canaries_out(%rip), %rax; mov canaries_out+8(%rip), %rcx\n"
	"mov canaries_out+80(%rip), %r11\n"
	".set at, 0; .irp r," CANARY_REGISTERS "\n"
	"mov %\\r, canaries_out+at(%rip); .set at, at+8; .endr\n"
	".set at, 0; .rept 16\n"
	"mov at-128(%rsp), %rax; mov %rax, canaries_out+128+at(%rip); .set at, at+8; .endr\n"
	"pushf; pop canaries_out+120(%rip); cld\n"
	"mov $0xe6, %eax; xor %edx, %edx; xsave canaries_out+256(%rip)\n"
	".irp r,r15,r14,r13,r12,rbp,rbx; pop %\\r; .endr\n"
	"4: ret\n"
	".data; .balign 8; 5: .quad 4b; 6: .quad 2b; .text\n");

static inline uint64_t next_random(uint64_t *state)
{
	*state = *state * 6364136223846793005UL + 1442695040888963407UL;
	return *state ^ *state >> 29;
}

static inline void fill_randomly(void *start, size_t size, uint64_t *random)
{
	for (size_t i = 0; i < size / 8; i++)
		((uint64_t *)start)[i] = next_random(random);
}

static inline void choose_vector_canaries(void)
{
	uint64_t enabled, random = 1;

	__asm__("xgetbv" : "=a"(enabled) : "c"(0) : "rdx");
	enabled &= VECTOR_PARTS;
	fill_randomly(canaries_in.vectors + 160, 256, &random);
	for (unsigned part = 2; part < 8; part++) {
		unsigned size = 0, offset = 0, unused;

		if (enabled >> part & 1)
			__cpuid_count(0xd, part, size, offset, unused, unused);
		fill_randomly(canaries_in.vectors + offset, size, &random);
	}
	/* MXCSR, rounding towards zero, and the header's set of parts. */
	memcpy(canaries_in.vectors + 24, &(uint32_t){0x7f80}, 4);
	memcpy(canaries_in.vectors + 512, &enabled, 8);
}

static inline void check_canaries(uint64_t *random)
{
	struct canaries *in = &canaries_in, *out = &canaries_out;

	fill_randomly(in->registers, sizeof(in->registers), random);
	fill_randomly(in->red_zone, sizeof(in->red_zone), random);
	in->registers[1] = CANARY_LAPS;
	in->flags = (next_random(random) & ARITHMETIC_AND_DIRECTION_FLAGS) | 0x202;
	carry_canaries();
	CHECK(out->registers[0] == in->registers[0] + CANARY_LAPS && out->registers[1] == 0);
	CHECK(memcmp(in->registers + 2, out->registers + 2, 13 * sizeof(uint64_t)) == 0);
	CHECK(out->flags == in->flags);
	CHECK(syscall_rcx == (uint64_t)after_canary_syscall && syscall_r11 == in->flags);
	CHECK(memcmp(in->red_zone, out->red_zone, sizeof(in->red_zone)) == 0);
	CHECK(memcmp(in->vectors + 24, out->vectors + 24, 4) == 0);
	CHECK(memcmp(in->vectors + 160, out->vectors + 160, 256) == 0);
	CHECK(memcmp(in->vectors + 576, out->vectors + 576, sizeof(in->vectors) - 576) == 0);
}
