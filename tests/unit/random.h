#pragma once

#include <glib.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* It needs the four above. */
#include <cmocka.h>

/* It would clash with fail() of common/error.h. */
#undef fail

static inline uint32_t below(GRand *random, uint32_t limit)
{
	return g_rand_int_range(random, 0, (int32_t)limit);
}

/* Small numbers are the likelier, as the addresses of a real program are. */
static inline uint32_t skewed(GRand *random, uint32_t limit)
{
	return below(random, below(random, below(random, limit) + 1) + 1);
}
