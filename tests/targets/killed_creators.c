/* Threads that are killed while they start tasks. Each scenario ends only if all those tasks do. */
#include "target.h"

#define ROUNDS 25

static char **arguments;
static volatile unsigned made;

static void *do_nothing(void *unused)
{
	return unused;
}

static void *make_threads(void *unused)
{
	for (pthread_t thread;; made++)
		if (pthread_create(&thread, NULL, do_nothing, unused) == 0)
			pthread_detach(thread);
	return NULL;
}

static void *make_processes(void *unused)
{
	signal(SIGCHLD, SIG_IGN);
	for (;; made++)
		if (fork() == 0)
			_exit(0);
	return unused;
}

/* Sleeping shifts the end against the maker's loop. */
static void let_it_work(void *(*maker)(void *), int round)
{
	start_thread(maker, NULL);
	while (made < 3)
		usleep(100 + 37 * round);
}

/* Every descendant holds the pipe open. */
static void run_rounds(void *(*maker)(void *), bool execs)
{
	for (int round = 0; round < ROUNDS; round++) {
		int ends[2];

		CHECK(pipe(ends) == 0);

		pid_t child = fork();

		if (child == 0) {
			let_it_work(maker, round);
			if (execs)
				execl("/proc/self/exe", arguments[0], "quit", NULL);
			_exit(execs);
		}
		close(ends[1]);
		CHECK(read(ends[0], &(char){0}, 1) == 0);
		close(ends[0]);
		await_success(child);
	}
}

static void threads_at_exit(void)
{
	run_rounds(make_threads, false);
}

static void threads_at_exec(void)
{
	run_rounds(make_threads, true);
}

static void processes_at_exit(void)
{
	run_rounds(make_processes, false);
}

static void quit(void)
{
	_exit(0);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{"threads-at-exit", threads_at_exit},
		{"threads-at-exec", threads_at_exec},
		{"processes-at-exit", processes_at_exit},
		{"quit", quit},
	};

	(void)argc;
	arguments = argv;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
