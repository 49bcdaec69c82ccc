#pragma once

/* Before cmocka, whose macro `fail` would rewrite the declaration. */
#include "common/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state G_GNUC_UNUSED)

static inline void assert_contains(const char *text, const char *part)
{
	if (!strstr(text, part))
		assert_string_equal(text, part);
}

/* Checks the message, and clears the error for the next use. */
static inline void assert_error(GError **error, const char *part)
{
	assert_contains(*error ? (*error)->message : "no error", part);
	g_clear_error(error);
}
