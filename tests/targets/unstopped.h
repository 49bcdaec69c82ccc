/* A thread can tell whether ptrace stops it at its calls: each stop is a voluntary switch. */
#pragma once

#include "target.h"

#include <sys/resource.h>

static inline long voluntary_switches(void)
{
	struct rusage usage;

	CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
	return usage.ru_nvcsw;
}

/* It never returns if one of the calls always stops. */
static inline void repeat_until_unstopped(void (*make_calls)(void))
{
	for (long before = -1, now; (now = voluntary_switches()) != before; before = now)
		for (int i = 0; i < 8; i++)
			make_calls();
}

static inline void make_a_call(void)
{
	CHECK(syscall(SYS_getppid) >= 0);
}

/* Under the translator, the caller's next call finds it direct, as a rule. */
static inline void hurry(void)
{
	repeat_until_unstopped(make_a_call);
}
