/*
 * Four OpenMP threads each sum a quarter of an array that was initialised in one of several ways.
 * Every word is written once and read once.
 */
#include "target.h"

#include <fcntl.h>
#include <linux/mempolicy.h>

#define THREADS 4
#define HUGE_PAGE (2 << 20)
#define BYTES (THREADS * HUGE_PAGE)
#define PAGES (BYTES / PAGE)
/* One word in each line keeps the trace short. */
#define WORDS (BYTES / 64)

static struct {
	volatile uint64_t word;
	char rest[56];
} array[WORDS] __attribute__((aligned(HUGE_PAGE)));

static const unsigned long four_nodes = 0xf;

static void move_all(const int *nodes, int *status)
{
	static void *pages[PAGES];

	for (size_t i = 0; i < PAGES; i++)
		pages[i] = (char *)array + i * PAGE;
	CHECK(syscall(SYS_move_pages, 0, PAGES, pages, nodes, status, MPOL_MF_MOVE) == 0);
}

static void sum(void)
{
	uint64_t total = 0;

#pragma omp parallel for schedule(static) num_threads(THREADS) reduction(+ : total)
	for (size_t i = 0; i < WORDS; i++)
		total += array[i].word; /* sum */
	CHECK(total == WORDS);
}

static void serial(void)
{
	for (size_t i = 0; i < WORDS; i++)
		array[i].word = 1; /* serial */
	sum();
}

static void parallel(void)
{
#pragma omp parallel for schedule(static) num_threads(THREADS)
	for (size_t i = 0; i < WORDS; i++)
		array[i].word = 1;
	sum();
}

static void interleaved(void)
{
	CHECK(syscall(SYS_mbind, array, BYTES, MPOL_INTERLEAVE, &four_nodes, 5, 0) == 0);
	serial();
}

/* As numactl does it. The OpenMP runtime has pinned this thread, and must find all CPUs again. */
static void inherited(void)
{
	CHECK(syscall(SYS_set_mempolicy, MPOL_INTERLEAVE, &four_nodes, 5) == 0);
	CHECK(syscall(SYS_sched_setaffinity, 0, sizeof(long), &(long){-1}) == 0);
	CHECK(execl("/proc/self/exe", "first_touch", "serial", NULL) == 0);
}

static void say_huge_kilobytes(void)
{
	FILE *totals = fopen("/proc/self/smaps_rollup", "r");
	char line[256];

	CHECK(totals);
	while (fgets(line, sizeof(line), totals))
		if (strstr(line, "AnonHugePages:"))
			SAY("%lu", strtoul(strchr(line, ' '), NULL, 10));
	fclose(totals);
}

/* One write by the main thread brings in each huge page, before the others fill it. */
static void huge(void)
{
	unsigned char resident[PAGES];

	/* A tracer that had peeked at the array would have left no room for a huge page. */
	CHECK(mincore(array, BYTES, resident) == 0 && !memchr(resident, 1, PAGES));
	CHECK(madvise(array, BYTES, MADV_HUGEPAGE) == 0);
	for (size_t i = 0; i < WORDS; i += WORDS / THREADS)
		array[i].word = 1;
	parallel();
	say_huge_kilobytes();
}

/* The array lies on the main thread's node for one sum, and on node 3 for another. */
static void migrated(void)
{
	static int nodes[PAGES], status[PAGES];

	serial();
	for (size_t i = 0; i < PAGES; i++)
		nodes[i] = 3;
	move_all(nodes, status);
	sum();
}

/* The kernel touches the pages first, on the main thread's behalf. */
static void read_in(void)
{
	int zeros = open("/dev/zero", O_RDONLY);

	CHECK(read(zeros, array, BYTES) == BYTES);
	parallel();
}

/* The pages are placed before the test attaches. */
static void attached(void)
{
	serial();
	checkpoint("ready");
	sum();
	checkpoint("done");
}

/* The pages are placed twice, and are gone by the end. */
static void discarded(void)
{
	serial();
	CHECK(madvise(array, BYTES, MADV_DONTNEED) == 0);
	parallel();
	CHECK(munmap(array, BYTES) == 0);
}

int main(__attribute__((unused)) int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"serial", serial},	{"parallel", parallel},	  {"interleaved", interleaved},
		{"huge", huge},		{"migrated", migrated},	  {"read-in", read_in},
		{"attached", attached}, {"inherited", inherited}, {"discarded", discarded},
	};

	/* It fails only on a kernel that has no huge pages to avoid. */
	madvise(array, BYTES, MADV_NOHUGEPAGE);
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
