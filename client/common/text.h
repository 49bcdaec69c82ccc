#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* In a function like printf(): its text, which the caller frees. */
#define FORMAT_ARGUMENTS(format)                                       \
	({                                                             \
		va_list arguments;                                     \
		va_start(arguments, format);                           \
		char *formatted = g_strdup_vprintf(format, arguments); \
		va_end(arguments);                                     \
		formatted;                                             \
	})

/* As fprintf() and a newline, with the whole line escaped for a terminal. */
void print_line(FILE *out, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The position of a word in a list, whatever its case and the spaces around it; else `count`. */
unsigned find_word(const char *word, const char *const *words, unsigned count);
/* The list ends with NULL. */
bool has_any_prefix(const char *text, const char *const *prefixes);

static inline const char *base_name(const char *path)
{
	return strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/*
 * For output with a line for each record, where printf() would be most of the time. Each writes at
 * `at`, without a final zero, and returns the end.
 */
static inline char *put_hex(char *at, uint64_t value, int least_digits)
{
	int digits = (67 - __builtin_clzll(value | 1)) / 4;

	if (digits < least_digits)
		digits = least_digits;
	for (int i = digits; i--; value >>= 4)
		at[i] = "0123456789abcdef"[value & 15];
	return at + digits;
}

static inline char *put_decimal(char *at, uint64_t value)
{
	int digits = 1;

	for (uint64_t rest = value; rest >= 10; rest /= 10)
		digits++;
	for (int i = digits; i--; value /= 10)
		at[i] = (char)('0' + value % 10);
	return at + digits;
}

static inline char *put_text(char *at, const char *text)
{
	return mempcpy(at, text, strlen(text));
}
