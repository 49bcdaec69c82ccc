/* For programs that tell their test which name should have how many writes. */
#pragma once

#include "../target.h"

#ifdef __clang__
#define UNSEEN __attribute__((noinline))
#else
#define UNSEEN __attribute__((noipa))
#endif

/* It knows its memory only as `values`, so any other name has come from elsewhere. */
UNSEEN __attribute__((unused)) static void store_all(volatile double *values, long count)
{
	for (long i = 0; i < count; i++)
		values[i] = (double)i;
}

static inline void sweep(const char *name, double *values, long count)
{
	store_all(values, count);
	SAY("object %ld %s", count, name);
}
