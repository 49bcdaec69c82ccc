/* Crashes in many ways. A test finds each line by the name in its comment. */
#include "misuse.h"

#include <immintrin.h>
#include <setjmp.h>

static const int constants[16] = {1};
static volatile uint32_t sink;

APART static void poke(volatile char *at)
{
	*at = 1; /* @poke */
}

APART static void peek(const void *at)
{
	sink = *(const volatile uint32_t *)at;
}

static void null(void)
{
	poke(hide(NULL) + 24); /* @null */
}

static void non_canonical(void)
{
	peek(hide(NULL) + 0x4141414141414140);
}

static void read_only(void)
{
	poke(hide((void *)&constants[3]));
}

static void past_file(void)
{
	char *view = mmap(NULL, 2UL * PAGE, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);

	peek(view + PAGE);
}

static void null_call(void)
{
	((void (*)(void))hide(NULL))(); /* @null_call */
}

APART static size_t recurse(size_t depth) // NOLINT(misc-no-recursion)
{
	char frame[1000];

	poke(frame);
	return depth == SIZE_MAX ? 0 : recurse(depth + 1) + frame[0];
}

static void *overflow_here(void *unused)
{
	sink = recurse(0);
	return unused;
}

static void overflow(void)
{
	overflow_here(NULL);
}

static void overflow_in_thread(void)
{
	join_thread(start_thread(overflow_here, NULL));
}

static void divide(void)
{
	sink = (sink + 7) / sink; /* @divide */
}

__attribute__((target("avx2"))) static void gather(void)
{
	char *pages = map_pages(2, PROT_READ);
	__m256i indices = _mm256_setr_epi32(0, 1, 2, 3, 4, 1030, 6, 7);

	munmap(pages + PAGE, PAGE); /* @gather_unmap */
	sink = _mm256_extract_epi32(_mm256_i32gather_epi32((int *)pages, indices, 4), 5);
}

__attribute__((target("avx512f"))) static void scatter(void)
{
	char *pages = map_pages(2, PROT_READ | PROT_WRITE);
	__m512i indices = _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, -3, 14, -4);

	munmap(pages, PAGE); /* @scatter_unmap */
	/* Lane 13 is masked off, and cannot fault. */
	_mm512_mask_i32scatter_epi32(pages + PAGE, 0xdfff, indices, indices, 4);
}

static void misaligned(void)
{
	static _Alignas(16) char vectors[32];

	*(volatile __m128i *)hide(vectors + 4) = _mm_setzero_si128(); /* @misaligned */
}

static void not_executable(void)
{
	char *page = map_pages(1, PROT_READ | PROT_WRITE); /* @data_page */

	((void (*)(void))hide(page + 32))(); /* @not_executable */
}

static void wild_call(void)
{
	((void (*)(void))(hide(NULL) + 0x4141414141414141))(); /* @wild_call */
}

static void wild_return(void)
{
	__asm__ volatile("push %0; ret" ::"r"(0x4141414141414141)); /* @wild_return */
}

static void no_access(void)
{
	peek((char *)map_pages(1, PROT_NONE) + 12);
}

static sigjmp_buf recovery;

static void recover(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
	siglongjmp(recovery, 1);
}

static void handled(void)
{
	handle(SIGSEGV, recover, 0);
	if (!sigsetjmp(recovery, 1))
		null();
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(null),
		SCENARIO(non_canonical),
		SCENARIO(read_only),
		SCENARIO(past_file),
		SCENARIO(null_call),
		SCENARIO(overflow),
		SCENARIO(overflow_in_thread),
		SCENARIO(divide),
		SCENARIO(gather),
		SCENARIO(handled),
		SCENARIO(scatter),
		SCENARIO(misaligned),
		SCENARIO(not_executable),
		SCENARIO(no_access),
		SCENARIO(wild_call),
		SCENARIO(wild_return),
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
