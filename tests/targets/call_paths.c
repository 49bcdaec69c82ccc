/* Calls in many ways, and allocates blocks whose sizes say by which path they were reached. */
#include "misuse.h"

#include <setjmp.h>
#include <sys/time.h>

// NOLINTBEGIN(misc-no-recursion)

#define LEVELS 6
#define SIGNALS 300
#define SIZE_OF_PATH_0 1000

static void *volatile kept;
static volatile size_t sink, signals;
static jmp_buf escape;

APART static size_t idle(size_t depth)
{
	return depth < 2 ? depth : idle(depth - 1) + idle(depth - 2);
}

APART static void abandon(size_t depth)
{
	if (!depth)
		longjmp(escape, 1);
	if (depth < 5)
		abandon(depth - 1);
}

static void left(unsigned path, unsigned taken), right(unsigned path, unsigned taken);

/* The bits of the path choose the functions, from the lowest. */
static inline __attribute__((always_inline)) void go_on(unsigned path, unsigned taken)
{
	static void (*const volatile turns[])(unsigned, unsigned) = {left, right};

	sink = idle(6);
	if (taken == LEVELS)
		kept = malloc(SIZE_OF_PATH_0 + path);
	else
		turns[path >> taken & 1](path, taken + 1);
}

APART static void left(unsigned path, unsigned taken)
{
	go_on(path, taken);
}

APART static void right(unsigned path, unsigned taken)
{
	if (!setjmp(escape))
		abandon(path % 5);
	go_on(path, taken);
}

static void arm(void)
{
	CHECK(setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 200}, NULL) == 0);
}

static void count_signal(int number, siginfo_t *info, void *context)
{
	(void)number, (void)info, (void)context;
	signals++;
}

/* Signals stop it at any point of a call or a return. */
static void paths(void)
{
	size_t rounds = 0;

	handle(SIGALRM, count_signal, 0);
	for (size_t armed = 0; signals < SIGNALS; rounds++) {
		if (armed == signals && ++armed)
			arm();
		for (unsigned path = 0; path < 1 << LEVELS; path++)
			go_on(path, 0);
	}
	SAY("rounds %zu", rounds);
}

static void spin(void)
{
	for (checkpoint("ready");;)
		sink++;
}

/* No branch goes backwards, and every call returns before long. */
static void spin_in_calls(void)
{
	checkpoint("ready");
	sink = idle(1000);
}

static void spin_in_jumps(void)
{
	checkpoint("ready");
	__asm__ volatile("lea 1f(%%rip), %%rax; 1: jmp *%%rax" ::: "rax");
}

// NOLINTEND(misc-no-recursion)

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		SCENARIO(paths),
		SCENARIO(spin),
		SCENARIO(spin_in_calls),
		SCENARIO(spin_in_jumps),
	};

	(void)argc;
	return run_scenario(scenarios, COUNT(scenarios), argv);
}
