/* Opmask gathers, scatters and moves, within AVX-512 F, BW and VL. */
#include "statements.h"

#define LANES 16
#define NUMBERS_TO_31 \
	"0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
/* The compiler uses the upper registers and the opmasks only where it is told that they exist. */
#define AVX512 __attribute__((target("avx512f,avx512bw,avx512vl")))

static _Alignas(PAGE) char table[PAGE];
static char *const middle = table + PAGE / 2;

static const int32_t indices[LANES] = {0, -1, 2, -3, 4, -5, 6, -7, 8, -9, 2, -11, 12, -13, 14, -15};

AVX512 static void scatter_and_gather(char *base, const int32_t *lanes, unsigned mask)
{
	int32_t got[LANES];
	unsigned left;

	__asm__ volatile("vmovdqu32 (%2), %%zmm5; vpternlogd $0xff, %%zmm25, %%zmm25, %%zmm25\n"
			 "kmovw %4, %%k1; kmovw %4, %%k7\n"
			 "probe_scatter_%=: vpscatterdd %%zmm5, (%3,%%zmm5,4)%{%%k1%}\n"
			 "probe_gather_%=: vpgatherdd (%3,%%zmm5,4), %%zmm25%{%%k7%}\n"
			 "korw %%k1, %%k7, %%k1; kmovw %%k1, %1; vmovdqu32 %%zmm25, %0"
			 : "=m"(got), "=&r"(left)
			 : "r"(lanes), "r"(base), "r"(mask)
			 : "xmm5", "xmm25", "k1", "k7", "memory");
	CHECK(left == 0);
	for (int i = 0; i < LANES; i++)
		CHECK(got[i] == (mask >> i & 1 ? lanes[i] : -1));
	state_ran("scatter");
	state_lanes(WRITE, base, lanes, 4, mask, 4);
	state_ran("gather");
	state_lanes(READ, base, lanes, 4, mask, 4);
}

static void masks(void)
{
	scatter_and_gather(middle, indices, 0xffff);
	scatter_and_gather(middle, indices, 0x8506);
	scatter_and_gather(middle, indices, 0);
}

/* A one-byte displacement counts in elements: -40 with 8-byte lanes is -320. */
AVX512 static void scaled_displacement(void)
{
	__asm__ volatile("vmovdqu (%0), %%ymm3; vpmovsxdq %%ymm3, %%zmm9; kmovw %2, %%k3\n"
			 "kmovw %%k3, %%k2\n"
			 "probe_qq_%=: vpgatherqq -320(%1,%%zmm9,8), %%zmm0%{%%k2%}\n"
			 "kmovw %%k3, %%k2\n"
			 "probe_qd_%=: vpscatterqd %%ymm0, 12(%1,%%zmm9,2)%{%%k2%}\n"
			 "kmovw %%k3, %%k2\n"
			 "probe_dq_%=: vgatherdpd 8(%1,%%xmm3,8), %%xmm0%{%%k2%}"
			 :
			 : "r"(indices), "r"(middle), "r"(0xff96)
			 : "xmm0", "xmm3", "xmm9", "k2", "k3", "memory");
	state_ran("qq");
	state_lanes(READ, middle - 320, indices, 8, 0x96, 8);
	state_ran("qd");
	state_lanes(WRITE, middle + 12, indices, 2, 0x96, 4);
	state_ran("dq");
	state_lanes(READ, middle + 8, indices, 8, 0x2, 8);
}

/* Bochs 2.7 raises SIGILL for these index registers. */
AVX512 static void high_indices(void)
{
	__asm__ volatile(
		"vmovdqu32 (%0), %%zmm17; vmovdqu32 (%0), %%zmm31; kmovw %2, %%k1\n"
		"probe_high_%=: vpgatherdd 64(%1,%%zmm17,4), %%zmm0%{%%k1%}; kmovw %2, %%k1\n"
		"probe_high_half_%=: vpscatterdd %%ymm0, (%1,%%ymm31,4)%{%%k1%}; kmovw %2, %%k1\n"
		"probe_high_quarter_%=: vpgatherdd (%1,%%xmm17,4), %%xmm0%{%%k1%}"
		:
		: "r"(indices), "r"(middle), "r"(0x8186)
		: "xmm0", "xmm17", "xmm31", "k1", "memory");
	state_ran("high");
	state_lanes(READ, middle + 64, indices, 4, 0x8186, 4);
	state_ran("high_half");
	state_lanes(WRITE, middle, indices, 4, 0x86, 4);
	state_ran("high_quarter");
	state_lanes(READ, middle, indices, 4, 0x6, 4);
}

static void scatter_to_new_pages(int protection)
{
	char *pages = map_pages(LANES, protection);
	int32_t lanes[LANES];

	for (int i = 0; i < LANES; i++)
		lanes[i] = (i * 5 % LANES - 8) * PAGE / 4 + i;
	scatter_and_gather(pages + 8 * PAGE, lanes, 0xffff);
}

static void untouched_pages(void)
{
	scatter_to_new_pages(PROT_READ | PROT_WRITE);
}

static void closed_pages(void)
{
	handle(SIGSEGV, open_page, 0);
	scatter_to_new_pages(PROT_NONE);
	CHECK(pages_opened == LANES);
}

AVX512 static void masked_moves(void)
{
	__asm__ volatile("kmovq %1, %%k1; kxorw %%k2, %%k2, %%k2\n"
			 "probe_bytes_%=: vmovdqu8 64(%0), %%zmm16%{%%k1%}%{z%}\n"
			 "probe_words_%=: vmovdqu16 %%zmm16, (%0)%{%%k1%}\n"
			 "probe_narrowed_%=: vpmovdb %%zmm16, (%0)%{%%k1%}\n"
			 "probe_broadcast_%=: vaddps 8(%0)%{1to16%}, %%zmm16, %%zmm0%{%%k1%}\n"
			 "probe_no_broadcast_%=: vaddps 8(%0)%{1to16%}, %%zmm16, %%zmm0%{%%k2%}\n"
			 "probe_permute_%=: vpermd (%0), %%zmm16, %%zmm0%{%%k1%}"
			 :
			 : "r"(middle), "r"(0x8000000300010f06)
			 : "xmm0", "xmm16", "k1", "k2", "memory");
	state_ran("bytes");
	state(READ, middle + 65, 2);
	state(READ, middle + 72, 4);
	state(READ, middle + 80, 1);
	state(READ, middle + 96, 2);
	state(READ, middle + 127, 1);
	state_ran("words");
	state(WRITE, middle + 2, 4);
	state(WRITE, middle + 16, 8);
	state(WRITE, middle + 32, 2);
	state_ran("narrowed");
	state(WRITE, middle + 1, 2);
	state(WRITE, middle + 8, 4);
	state_ran("broadcast");
	state(READ, middle + 8, 4);
	state_ran("no_broadcast");
	state_ran("permute");
	state(READ, middle, 64);
}

AVX512 static void compress_and_expand(void)
{
	static const int32_t packed[] = {-1, 4, -5, 2, -15, 0};

	__asm__ volatile("vmovdqu32 (%0), %%zmm2; kmovw %2, %%k1; kxorw %%k2, %%k2, %%k2\n"
			 "probe_compress_%=: vpcompressd %%zmm2, 64(%1)%{%%k1%}\n"
			 "probe_expand_%=: vexpandpd 64(%1), %%zmm2%{%%k1%}%{z%}\n"
			 "probe_nothing_%=: vpcompressq %%zmm2, (%1)%{%%k2%}"
			 :
			 : "r"(indices), "r"(middle), "r"(0x8432)
			 : "xmm2", "k1", "k2", "memory");
	CHECK(memcmp(middle + 64, packed, sizeof(packed)) == 0);
	state_ran("compress");
	state(WRITE, middle + 64, 20);
	state_ran("expand");
	state(READ, middle + 64, 24);
	state_ran("nothing");
}

/* Writes a newline and reads a byte, with no call that could change a vector register. */
__asm__(".macro pause_for_test buffer\n"
	"mov $1, %eax; mov $1, %edi; lea newline(%rip), %rsi; mov $1, %edx; syscall\n"
	"xor %eax, %eax; xor %edi, %edi; mov \\buffer, %rsi; syscall\n"
	".endm\n"
	".pushsection .rodata; newline: .byte 10; .popsection");

/* Holds a value in every register across two pauses, and scatters between them. */
AVX512 static void live_registers(void)
{
	static struct {
		uint32_t vectors[32][LANES];
		uint64_t opmasks[8];
	} in, out;

	for (size_t i = 0; i < sizeof(in) / sizeof(uint64_t); i++)
		memcpy((char *)&in + 8 * i, &(uint64_t){(i + 1) * 0x9e3779b97f4a7c15}, 8);
	memcpy(in.vectors[5], indices, sizeof(indices));
	in.opmasks[1] = 0xffff000000000006;
	__asm__ volatile(".irp n," NUMBERS_TO_31 "; vmovdqu32 64*\\n(%0), %%zmm\\n; .endr\n"
			 ".irp n,0,1,2,3,4,5,6,7; kmovq 2048+8*\\n(%0), %%k\\n; .endr\n"
			 "pause_for_test %2\n"
			 "probe_live_move_%=: vmovdqu8 %%zmm16, (%2)%{%%k1%}; kmovq %%k1, %%r8\n"
			 "probe_live_scatter_%=: vpscatterdd %%zmm31, (%2,%%zmm5,4)%{%%k1%}\n"
			 "kmovq %%r8, %%k1; pause_for_test %2\n"
			 ".irp n," NUMBERS_TO_31 "; vmovdqu32 %%zmm\\n, 64*\\n(%1); .endr\n"
			 ".irp n,0,1,2,3,4,5,6,7; kmovq %%k\\n, 2048+8*\\n(%1); .endr"
			 :
			 : "r"(&in), "r"(&out), "r"(middle)
			 : "rax", "rcx", "rdx", "rsi", "rdi", "r8", "r11", "memory", "cc");
	CHECK(memcmp(&in, &out, sizeof(in)) == 0);
	state_ran("live_move");
	state(WRITE, middle + 1, 2);
	state(WRITE, middle + 48, 16);
	state_ran("live_scatter");
	state_lanes(WRITE, middle, indices, 4, 0x6, 4);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"masks", masks},
		{"scaled_displacement", scaled_displacement},
		{"high_indices", high_indices},
		{"untouched_pages", untouched_pages},
		{"closed_pages", closed_pages},
		{"masked_moves", masked_moves},
		{"compress_and_expand", compress_and_expand},
		{"live_registers", live_registers},
	};

	(void)argc;
	return run_and_state(scenarios, COUNT(scenarios), argv);
}
