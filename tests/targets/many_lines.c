/*
 * 48 threads each write their own cache lines, and then read their neighbour's. All addresses map
 * the same few megabytes, so any number of lines fits in memory. Usage: many_lines LINES
 */
#include "target.h"

#define THREADS 48
#define LINE 64
#define WINDOW (4 << 20)

static char *memory;
static size_t share;
static pthread_barrier_t barrier;

static void *work(void *number)
{
	volatile char *own = memory + (uintptr_t)number * share;
	volatile char *neighbours = memory + ((uintptr_t)number + 1) % THREADS * share;
	size_t bytes = share;

	for (size_t i = 0; i < bytes; i += LINE)
		own[i] = 1;
	pthread_barrier_wait(&barrier);
	for (size_t i = 0; i < bytes; i += LINE)
		(void)neighbours[i];
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	int file = memfd_create("lines", 0);

	CHECK(argc == 2 && ftruncate(file, WINDOW) == 0);
	share = (strtoull(argv[1], NULL, 10) + THREADS - 1) / THREADS * LINE;
	memory = map_pages((THREADS * share + WINDOW) / PAGE, PROT_NONE);
	for (size_t at = 0; at < THREADS * share; at += WINDOW)
		CHECK(mmap(memory + at, WINDOW, PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
	CHECK(pthread_barrier_init(&barrier, NULL, THREADS) == 0);
	for (uintptr_t i = 1; i < THREADS; i++)
		threads[i] = start_thread(work, (void *)i);
	work(NULL);
	for (unsigned i = 1; i < THREADS; i++)
		join_thread(threads[i]);
	return 0;
}
