/*
 * One thread keeps changing `shared`. The other reads it with each kind of instruction, and prints
 * what each was seen to read, by its result. Usage: racing_values ROUNDS
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

_Alignas(64) volatile uint64_t shared[2];
static _Atomic int is_running, is_done;

static void *change(void *unused)
{
	for (uint64_t i = 0; !is_done; i++) {
		/* Old values come back, so two equal looks prove nothing about the time between. */
		shared[0] = i % 3 * 0x0101010101010101;
		is_running = 1;
	}
	return unused;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SEEN(start, code)                                      \
	({                                                     \
		uint64_t seen = start;                         \
		__asm__ volatile(code                          \
				 : "+a"(seen), "+m"(shared[0]) \
				 : "d"(UINT64_C(7))            \
				 : "xmm0", "cc", "memory");    \
		printf("%lx\n", seen);                         \
	})
// NOLINTEND(bugprone-macro-parentheses)

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2 || pthread_create(&thread, NULL, change, NULL))
		return 1;
	while (!is_running)
		continue;
	for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
		SEEN(0, "mov %1, %0");
		SEEN(0, "add %1, %0");
		SEEN(-1, "and %1, %0");
		SEEN(0, "cmp %0, %0; cmove %1, %0");
		SEEN(0, "sub $128, %%rsp; pushq %1; pop %0; add $128, %%rsp");
		SEEN(0, "movq %1, %%xmm0; movq %%xmm0, %0");
		SEEN(0, "movdqa %1, %%xmm0; movq %%xmm0, %0");
		SEEN(0, "pxor %%xmm0, %%xmm0; por %1, %%xmm0; movq %%xmm0, %0");
		SEEN(5, "xchg %0, %1");
		SEEN(1, "xadd %0, %1");
		SEEN(1, "lock xadd %0, %1");
		SEEN(0, "lock cmpxchg %%rdx, %1");
	}
	is_done = 1;
	return pthread_join(thread, NULL);
}
