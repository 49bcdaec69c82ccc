/* The one place where a file that a person saved becomes text. */
#pragma once

#include "common/error.h"

/*
 * Its lines, as valid UTF-8 without their ends, a byte-order mark or no-break spaces. NULL if it
 * has a zero byte, as binary files and UTF-16 do. For g_strfreev().
 */
char **lines_from_bytes(const char *bytes, size_t size, GError **error);
