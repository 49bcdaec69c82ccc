/* Usage: twins KIND faulty|mended [ROUNDS]. Each kind does one job, with a fault or without it. */
#include "target.h"

#include <immintrin.h>

#define HUGE_PAGE (2 << 20)
#define THREADS 2

static bool mended;
static volatile double result;

/* Too many rows for any first-level cache, and of a length that spreads them over its sets. */
#define SIDE 1160
double matrix[SIDE][SIDE];

APART static void stride(void)
{
	if (mended)
		for (int i = 0; i < SIDE; i++)
			for (int j = 0; j < SIDE; j++)
				*(volatile double *)&matrix[i][j] += 1;
	else
		for (int j = 0; j < SIDE; j++)
			for (int i = 0; i < SIDE; i++)
				*(volatile double *)&matrix[i][j] += 1; /* stride */
}

#define PARTICLES (1 << 20)
struct particle {
	long charge;
	double position[7];
} particles[PARTICLES];
long charges[PARTICLES];

APART static void sparse(void)
{
	if (mended)
		for (int i = 0; i < PARTICLES; i++)
			*(volatile long *)&charges[i] += i;
	else
		for (int i = 0; i < PARTICLES; i++)
			*(volatile long *)&particles[i].charge += i; /* sparse */
}

/* More rows than a cache has ways, and few enough to fit in it. */
#define ROWS 64
#define ROW 512
long rows[ROWS * (ROW + 8)];

APART static void conflict(void)
{
	long length = ROW + 8 * mended;

	for (int sweep = 0; sweep < 20000; sweep++)
		for (int i = 0; i < ROWS; i++)
			*(volatile long *)&rows[i * length] += i; /* conflict */
}

/* A line of each page: they fit the caches, and the pages no TLB. */
#define PAGES (1 << 13)
_Alignas(HUGE_PAGE) long table[PAGES][PAGE / sizeof(long)];

APART static void tlb(void)
{
	if (mended)
		madvise(table, sizeof(table), MADV_HUGEPAGE);
	else
		madvise(table, sizeof(table), MADV_NOHUGEPAGE);
	for (unsigned i = 0; i < 40 * PAGES; i++) {
		unsigned page = (i * (i + 1) / 2) % PAGES;
		volatile long *line = table[page] + 8 * (page / 32 % 64);

		for (int word = 0; word < 8; word += 4)
			*(volatile __m256i *)(line + word) = (__m256i){i}; /* tlb */
	}
}

#define VALUES 1024
int indices[VALUES];
float values[VALUES];

APART static void gather(void)
{
	__m256 sum = {0};

	for (int i = 0; i < VALUES; i++)
		indices[i] = i;
	for (int sweep = 0; sweep < 2000; sweep++) {
		__asm__ volatile("" ::: "memory");
		for (int i = 0; mended && i < VALUES; i += 8)
			sum += _mm256_loadu_ps(&values[i]);
		for (int i = 0; !mended && i < VALUES; i += 8) {
			__m256i where = _mm256_loadu_si256((const __m256i *)&indices[i]);

			sum += _mm256_i32gather_ps(values, where, sizeof(float)); /* gather */
		}
	}
	result = sum[0];
}

#define BUFFER (1 << 20)
_Alignas(PAGE) char buffer[BUFFER];

APART static void churn(void)
{
	for (int round = 0; round < 50; round++) {
		for (int i = 0; i < BUFFER; i += 16)
			*(volatile __m128i *)&buffer[i] = (__m128i){i}; /* churn */
		if (!mended)
			madvise(buffer, BUFFER, MADV_DONTNEED);
	}
}

static void in_threads(void *(*work)(void *))
{
	pthread_t other = start_thread(work, (void *)1);

	work(NULL);
	CHECK(!pthread_join(other, NULL));
}

_Alignas(64) volatile long tallies[THREADS * 8];

static void *count(void *thread)
{
	volatile long *own = &tallies[(intptr_t)thread * (mended ? 8 : 1)];

	for (int i = 0; i < 1000000; i++)
		++*own; /* sharing */
	return NULL;
}

static void sharing(void)
{
	in_threads(count);
}

#define CELLS (1 << 20)
_Alignas(PAGE) volatile long cells[THREADS][CELLS];

static void *initialise(void *thread)
{
	for (int i = 0; i < CELLS; i++)
		cells[(intptr_t)thread][i] = i; /* touch */
	return NULL;
}

static void *initialise_and_add(void *thread)
{
	if (mended)
		initialise(thread);
	for (int i = 0; i < CELLS; i++)
		cells[(intptr_t)thread][i] += i;
	return NULL;
}

static void touch(void)
{
	for (intptr_t thread = 0; !mended && thread < THREADS; thread++)
		initialise((void *)thread);
	in_threads(initialise_and_add);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} kinds[] = {{"stride", stride},   {"sparse", sparse}, {"conflict", conflict},
		     {"tlb", tlb},	   {"gather", gather}, {"churn", churn},
		     {"sharing", sharing}, {"touch", touch}};

	CHECK(argc > 2);
	mended = !strcmp(argv[2], "mended");
	for (long round = argc > 3 ? atol(argv[3]) : 1; round--;)
		for (size_t i = 0; i < COUNT(kinds); i++)
			if (!strcmp(argv[1], kinds[i].name))
				kinds[i].run();
}
