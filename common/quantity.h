/*
 * Numbers as people type them: in any letter case, with spaces around the number or before its
 * unit. Results are exact in 64 bits. Failures, overflow among them, are ERROR_USAGE and quote the
 * text; the caller adds which option or line it came from.
 */
#pragma once

#include "common/error.h"

#include <stdint.h>

/* "100", "1.5G", "10k", "1e9", "1_000", "1,000". K, M, G, T, P and E are powers of 1024. */
bool parse_count(const char *text, uint64_t *count, GError **error);
/* As a count, and also "64KB", "64KiB" and "512B". */
bool parse_size(const char *text, uint64_t *bytes, GError **error);
/* "500ms", "1.5s", "5m", "1h30m"; also ns, us and d. A bare number is seconds. */
bool parse_duration(const char *text, uint64_t *nanoseconds, GError **error);
/* Hexadecimal after "0x", else decimal. */
bool parse_address(const char *text, uint64_t *address, GError **error);

/* The caller frees these. */
char *format_count(uint64_t count);	     /* "1,234,567" */
char *format_size(uint64_t bytes);	     /* "1.2 MiB" */
char *format_duration(uint64_t nanoseconds); /* "1.25 s" */
