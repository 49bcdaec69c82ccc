#pragma once

/* Before cmocka, whose macro `fail` would rewrite the declaration. */
#include "common/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define TEST(name) static void name(void **state G_GNUC_UNUSED)

/* Checks the message, and clears the error for the next use. */
static inline void assert_error(GError **error, const char *part)
{
	const char *message = *error ? (*error)->message : "no error";

	if (!strstr(message, part))
		assert_string_equal(message, part);
	g_clear_error(error);
}
