/* Gathers and masked moves. No index is ymm4, which QEMU 7.2 gets wrong. */
#include "statements.h"

#define LANES 8

static _Alignas(PAGE) int32_t table[1024];
static char *const middle = (char *)&table[512];

struct vector {
	int32_t lanes[LANES];
};

/* Only the sign of a lane counts, so the other bits say the opposite. */
static struct vector mask_of(unsigned bits)
{
	struct vector mask;

	for (int i = 0; i < LANES; i++)
		mask.lanes[i] = bits >> i & 1 ? INT32_MIN : INT32_MAX;
	return mask;
}

static void gather(const char *base, struct vector indices, unsigned bits)
{
	struct vector mask = mask_of(bits), got;

	__asm__ volatile(
		"vpcmpeqd %%ymm0, %%ymm0, %%ymm0; vmovdqu %1, %%ymm2; vmovdqu %2, %%ymm12\n"
		"probe_gather_%=: vpgatherdd %%ymm2, (%3,%%ymm12,4), %%ymm0\n"
		"vmovdqu %%ymm0, %0; vmovdqu %%ymm2, %1; vzeroupper"
		: "=m"(got), "+m"(mask)
		: "m"(indices), "r"(base)
		: "xmm0", "xmm2", "xmm12", "memory");
	state_ran("gather");
	state_lanes(READ, base, indices.lanes, 4, bits, 4);
	for (int i = 0; i < LANES; i++) {
		CHECK(got.lanes[i] == (bits >> i & 1 ? ((int32_t *)base)[indices.lanes[i]] : -1));
		CHECK(mask.lanes[i] == 0);
	}
}

static void masks(void)
{
	struct vector indices = {{0, 1, -2, 7, -16, 1, 32, -1}};

	for (int i = 0; i < LANES; i++)
		((int32_t *)middle)[indices.lanes[i]] = 100 + i;
	gather(middle, indices, 0xff);
	gather(middle, indices, 0x94);
	gather(middle, indices, 0);
	/* An inactive lane may point anywhere. */
	gather(middle, (struct vector){{INT32_MAX, -3, INT32_MIN}}, 0x02);
}

static void narrow_gather(void)
{
	struct vector indices = {{5, -3, 9, 2}}, mask = mask_of(0xf5), got;

	table[512 + 5] = 55;
	table[512 + 9] = 99;
	__asm__ volatile("vpcmpeqd %%ymm0, %%ymm0, %%ymm0; vmovdqu %1, %%ymm2; vmovdqu %2, %%ymm3\n"
			 "probe_narrow_%=: vpgatherdd %%xmm2, (%3,%%xmm3,4), %%xmm0\n"
			 "vmovdqu %%ymm0, %0; vmovdqu %%ymm2, %1; vzeroupper"
			 : "=m"(got), "+m"(mask)
			 : "m"(indices), "r"(middle)
			 : "xmm0", "xmm2", "xmm3", "memory");
	CHECK(memcmp(&got, &(struct vector){{55, -1, 99, -1}}, sizeof(got)) == 0);
	CHECK(memcmp(&mask, &(struct vector){{0}}, sizeof(mask)) == 0);
	state_ran("narrow");
	state_lanes(READ, middle, indices.lanes, 4, 0x5, 4);
}

static void gather_widths(void)
{
	struct vector indices = {{5, -3, 9, -20}}, mask = mask_of(0x8b);

	__asm__ volatile(
		"vmovdqu %0, %%ymm1; vmovdqu %1, %%ymm6; vpmovsxdq %%xmm6, %%ymm9\n"
		"mov %2, %%r15; vmovdqa %%ymm1, %%ymm2\n"
		"probe_dq_%=: vgatherdpd %%ymm2, -16(%%r15,%%xmm6,8), %%ymm0; vmovdqa %%ymm1, "
		"%%ymm2\n"
		"probe_qd_%=: vpgatherqd %%xmm2, 8(%%r15,%%ymm9,2), %%xmm0; vmovdqa %%ymm1, "
		"%%ymm2\n"
		"probe_qq_%=: vpgatherqq %%xmm2, (%%r15,%%xmm9), %%xmm0; vmovdqa %%ymm1, %%ymm2\n"
		"probe_baseless_%=: vpgatherdd %%xmm2, %c3(,%%xmm6,4), %%xmm0\n"
		"vmovdqa %%ymm1, %%ymm2; bts $40, %%r15\n"
		"probe_address32_%=: vpgatherdd %%xmm2, (%%r15d,%%xmm6,4), %%xmm0; vzeroupper"
		:
		: "m"(mask), "m"(indices), "r"(middle), "i"(&table[512])
		: "r15", "xmm0", "xmm1", "xmm2", "xmm6", "xmm9", "memory", "cc");
	state_ran("dq");
	state_lanes(READ, middle - 16, indices.lanes, 8, 0xb, 8);
	state_ran("qd");
	state_lanes(READ, middle + 8, indices.lanes, 2, 0xb, 4);
	state_ran("qq");
	state_lanes(READ, middle, indices.lanes, 1, 0x3, 8);
	state_ran("baseless");
	state_lanes(READ, middle, indices.lanes, 4, 0xb, 4);
	state_ran("address32");
	state_lanes(READ, middle, indices.lanes, 4, 0xb, 4);
}

static void gather_from_new_pages(int protection)
{
	/* The pages lie far enough apart that the kernel maps none along with another. */
	const int stride = 32 * PAGE;
	char *pages = map_pages(LANES * stride / PAGE, protection);
	struct vector indices;

	for (int i = 0; i < LANES; i++)
		indices.lanes[i] = (i * 3 % LANES - 4) * stride / 4 + i;
	gather(pages + 4 * stride, indices, 0xff);
}

static void untouched_pages(void)
{
	gather_from_new_pages(PROT_READ | PROT_WRITE);
}

static void closed_pages(void)
{
	handle(SIGSEGV, open_page, 0);
	gather_from_new_pages(PROT_NONE);
	CHECK(pages_opened == LANES);
}

static void masked_moves(void)
{
	struct vector mask = mask_of(0xa6);

	__asm__ volatile("vmovdqu %0, %%ymm1; vpxor %%xmm3, %%xmm3, %%xmm3\n"
			 "probe_store_%=: vmaskmovps %%ymm1, %%ymm1, (%1)\n"
			 "probe_load_%=: vpmaskmovq 32(%1), %%ymm1, %%ymm0\n"
			 "probe_half_%=: vpmaskmovd (%1), %%xmm1, %%xmm0\n"
			 "probe_empty_%=: vpmaskmovd %%ymm1, %%ymm3, (%1); vzeroupper\n"
			 "mov $0x80ff007f80, %%rax; movq %%rax, %%xmm1; movq %%rax, %%mm1\n"
			 "probe_bytes_%=: maskmovdqu %%xmm1, %%xmm0\n"
			 "probe_mmx_%=: maskmovq %%mm1, %%mm0; emms"
			 :
			 : "m"(mask), "D"(middle)
			 : "rax", "xmm0", "xmm1", "xmm3", "mm1", "memory");
	state_ran("store");
	state(WRITE, middle + 4, 8);
	state(WRITE, middle + 20, 4);
	state(WRITE, middle + 28, 4);
	state_ran("load");
	state(READ, middle + 32, 8);
	state(READ, middle + 48, 16);
	state_ran("half");
	state(READ, middle + 4, 8);
	state_ran("empty");
	state_ran("bytes");
	state(WRITE, middle, 1);
	state(WRITE, middle + 3, 2);
	state_ran("mmx");
	state(WRITE, middle, 1);
	state(WRITE, middle + 3, 2);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"masks", masks},
		{"narrow_gather", narrow_gather},
		{"gather_widths", gather_widths},
		{"untouched_pages", untouched_pages},
		{"closed_pages", closed_pages},
		{"masked_moves", masked_moves},
	};

	(void)argc;
	return run_and_state(scenarios, COUNT(scenarios), argv);
}
