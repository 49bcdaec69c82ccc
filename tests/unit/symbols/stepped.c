/* Calls, recursion, a variable frame, libc and a signal handler, for a test that steps through. */
#include <signal.h>
#include <stdlib.h>
#include <time.h>

#define KEEP __attribute__((noinline))

static volatile int sink;

static KEEP int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

static KEEP void sort(int count)
{
	int numbers[count];
	struct timespec resolution;

	for (int i = 0; i < count; i++)
		numbers[i] = count - i;
	qsort(numbers, count, sizeof(int), compare);
	/* In the vdso. Reading the clock would begin again at each tick, and a slow stepper never
	 * end. */
	clock_getres(CLOCK_MONOTONIC, &resolution);
	sink = numbers[0];
}

static KEEP void descend(int depth)
{
	int kept[depth + sink + 1];

	kept[0] = sink;
	if (depth > 0)
		descend(depth - 1);
	else
		sort(sink + 3);
	sink = kept[0];
}

static void on_signal(int number)
{
	descend(number == SIGUSR1);
	sink = 0;
}

/* The run ends with a call through this. */
void (*volatile nothing)(void);

int main(void)
{
	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL);
	__asm__ volatile("int3");
	descend(3);
	raise(SIGUSR1);
	nothing();
	return sink;
}
