/* For programs that check themselves and talk to their test in lines on stdin and stdout. */
#pragma once

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096
#define COUNT(array) (sizeof(array) / sizeof(*(array)))
#define CHECK(condition) check(condition, #condition, __FILE__, __LINE__)
/* One line in one write, so that threads and processes do not mix theirs. */
#define SAY(format, ...) dprintf(STDOUT_FILENO, format "\n", ##__VA_ARGS__)

static inline void check(bool holds, const char *condition, const char *file, int line)
{
	if (holds)
		return;
	dprintf(STDERR_FILENO, "%s:%d: failed: %s (errno %d)\n", file, line, condition, errno);
	_exit(99);
}

/* Waits for a line from the test. False once the test has closed stdin. */
static inline bool await_line(void)
{
	char byte = 0;

	while (byte != '\n') {
		ssize_t size = read(STDIN_FILENO, &byte, 1);

		CHECK(size >= 0);
		if (size == 0)
			return false;
	}
	return true;
}

/* Lets the test attach or detach here. With stdin closed, it goes straight on. */
static inline void checkpoint(const char *word)
{
	SAY("%s", word);
	await_line();
}

/* The compiler uses nothing that it knows of such a function's body, nor of its callers. */
#ifdef __clang__
#define APART __attribute__((noinline, optnone))
#else
#define APART __attribute__((noipa))
#endif

/* Makes the test skip itself on a machine that lacks a feature. */
static inline void require(bool supported)
{
	if (supported)
		return;
	SAY("unsupported");
	_exit(0);
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	CHECK(pthread_create(&thread, NULL, function, argument) == 0);
	return thread;
}

static inline void join_thread(pthread_t thread)
{
	CHECK(pthread_join(thread, NULL) == 0);
}

static inline void handle(int number, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags};

	CHECK(sigaction(number, &action, NULL) == 0);
}

static inline void mask_signal(int how, int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	CHECK(pthread_sigmask(how, &set, NULL) == 0);
}

static inline bool is_blocked(int number)
{
	sigset_t set;

	CHECK(pthread_sigmask(SIG_BLOCK, NULL, &set) == 0);
	return sigismember(&set, number) == 1;
}

static inline void *map_pages(size_t pages, int protection)
{
	void *start = mmap(NULL, pages * PAGE, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(start != MAP_FAILED);
	return start;
}

static inline int64_t now_ns(void)
{
	struct timespec time;

	CHECK(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

static inline void await_success(pid_t child)
{
	int status = -1;

	CHECK(child > 0 && waitpid(child, &status, __WALL) == child);
	CHECK(status == 0);
}

/* Writes each element once, in order: a pattern that a test can look for. */
static inline void fill(volatile uint64_t *array, size_t count)
{
	for (size_t i = 0; i < count; i++)
		array[i] = i;
}

struct scenario {
	const char *name;
	void (*run)(void);
};

static inline const struct scenario *find_scenario(const struct scenario *scenarios, size_t count,
						   const char *name)
{
	for (size_t i = 0; name && i < count; i++)
		if (strcmp(scenarios[i].name, name) == 0)
			return &scenarios[i];
	dprintf(STDERR_FILENO, "no such scenario\n");
	_exit(2);
}

/* Runs the scenario that the first argument names, and says "ok" if it returns. */
static inline int run_scenario(const struct scenario *scenarios, size_t count, char **argv)
{
	find_scenario(scenarios, count, argv[1])->run();
	SAY("ok");
	return 0;
}
