/*
 * contained_job LIBRARY MILLISECONDS: after a line from the test, its first thread, a second one
 * and a child each write `job_total` once, through the library, and sweep `job_table` for that CPU
 * time.
 */
#include "target.h"

#include <dlfcn.h>

volatile uint64_t job_total, job_table[512];

static void (*count)(volatile uint64_t *other, unsigned times);
static int64_t duration_ns;
static volatile sig_atomic_t signals;

static int64_t cpu_ns(void)
{
	struct timespec time;

	CHECK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time) == 0);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static __attribute__((noinline)) void sweep(void)
{
	for (size_t i = 0; i < (duration_ns ? 16 * COUNT(job_table) : 8); i++)
		job_table[i % COUNT(job_table)] = i; /* line: sweep */
}

static void on_signal(int number, siginfo_t *info, void *context)
{
	(void)number, (void)context;
	CHECK(info->si_pid == getpid());
	signals++;
}

static void *work(void *unused)
{
	int64_t end = cpu_ns() + duration_ns;
	int before = signals;

	count(&job_total, 3);
	do
		sweep();
	while (cpu_ns() < end);
	/* This names the thread by the numbers of its own pid namespace. */
	CHECK(raise(SIGUSR1) == 0 && signals == before + 1);
	return unused;
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	count = dlsym(dlopen(argv[1], RTLD_NOW), "count_first");
	CHECK(count);
	duration_ns = atol(argv[2]) * 1000000;
	handle(SIGUSR1, on_signal, 0);
	checkpoint("ready");
	work(NULL);
	join_thread(start_thread(work, NULL));

	pid_t child = fork();

	if (child == 0)
		_exit(work(NULL) != NULL);
	await_success(child);
	checkpoint("done");
	return 0;
}
