/* Numbers for output with a line for each record, where printf() would be most of the time. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Each writes at `at`, without a final zero, and returns the end. */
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
