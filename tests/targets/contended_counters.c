/* Threads change counters with each kind of locked instruction, under a timer. No update may be
 * lost. */
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/time.h>

#define THREADS 3

_Alignas(16) volatile uint64_t wide[2];
volatile uint64_t added, taken;
volatile uint16_t stepped;
static long rounds;

static void ignore(int number)
{
	(void)number;
}

static void *count(void *sum)
{
	for (long i = 0; i < rounds; i++) {
		uint64_t low = 0, high = 0;
		char is_swapped = 0;

		__asm__ volatile("stc; lock adcq $2, %0" : "+m"(added) : : "cc");
		__asm__ volatile("lock incw %0" : "+m"(stepped) : : "cc");
		*(uint64_t *)sum += __atomic_fetch_add(&taken, 1, __ATOMIC_RELAXED);
		// NOLINTNEXTLINE(bugprone-infinite-loop): the instruction sets it.
		while (!is_swapped)
			__asm__ volatile("lock cmpxchg16b %1"
					 : "=@ccz"(is_swapped), "+m"(wide), "+a"(low), "+d"(high)
					 : "b"(low + 1), "c"(high - 1));
	}
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];
	uint64_t sums[THREADS] = {0}, sum = 0;

	rounds = strtol(argv[argc - 1], NULL, 10);
	signal(SIGALRM, ignore);
	setitimer(ITIMER_REAL, &(struct itimerval){{0, 300}, {0, 300}}, NULL);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, count, &sums[i]);
	for (int i = 0; i < THREADS; i++) {
		pthread_join(threads[i], NULL);
		sum += sums[i];
	}

	uint64_t all = THREADS * rounds;

	return added != 3 * all || stepped != (uint16_t)all || sum != all * (all - 1) / 2 ||
	       wide[0] != all || wide[1] != -all;
}
