/* Threads take turns to write the next element of `turns`, argv[2] times in all. */
#include "target.h"

#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>

#define THREADS 3

volatile uint64_t turns[20000];
static int total;
static atomic_int next;

static void *by_futex(void *first)
{
	for (int turn = (intptr_t)first; turn < total; turn += THREADS) {
		for (int seen; (seen = atomic_fetch_add(&next, 0)) != turn;)
			syscall(SYS_futex, &next, FUTEX_WAIT_PRIVATE, seen, NULL);
		turns[turn] = 1;
		next++;
		syscall(SYS_futex, &next, FUTEX_WAKE_PRIVATE, THREADS);
	}
	return NULL;
}

/* No thread need make a syscall between one's write and the next one's. */
static void *by_spin_lock(void *unused)
{
	static atomic_int lock;
	static int turn;

	for (bool more = true; more;) {
		for (int spins = 1; atomic_exchange(&lock, 1); spins++)
			if (spins % 16 == 0)
				sched_yield();
		more = turn < total;
		if (more)
			turns[turn++] = 1;
		atomic_exchange(&lock, 0);
		__builtin_ia32_pause();
	}
	return unused;
}

static int pipes[THREADS][2];

/* Only the kernel orders these: there is no locked instruction in sight. */
static void *by_pipe(void *first)
{
	char token = 0;

	for (int turn = (intptr_t)first; turn < total; turn += THREADS) {
		CHECK(turn == 0 || syscall(SYS_read, pipes[turn % THREADS][0], &token, 1) == 1);
		turns[turn] = 1;
		CHECK(syscall(SYS_write, pipes[(turn + 1) % THREADS][1], &token, 1) == 1);
	}
	return NULL;
}

static void *(*way)(void *);

static void *start_together(void *first)
{
	static atomic_int arrived;

	for (arrived++; arrived < THREADS;)
		sched_yield();
	return way(first);
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	CHECK(argc == 3);
	total = atoi(argv[2]);
	CHECK(total <= (int)COUNT(turns));
	way = strcmp(argv[1], "futex") == 0  ? by_futex
	      : strcmp(argv[1], "pipe") == 0 ? by_pipe
					     : by_spin_lock;
	for (int i = 0; i < THREADS; i++)
		CHECK(pipe(pipes[i]) == 0);
	for (intptr_t i = 0; i < THREADS; i++)
		threads[i] = start_thread(start_together, (void *)i);
	for (int i = 0; i < THREADS; i++)
		join_thread(threads[i]);
	return 0;
}
