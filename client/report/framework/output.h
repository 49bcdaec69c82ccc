/* Building results, and printing them as text. */
#pragma once

#include "common/escape.h"

#include <glib.h>
#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* "0x...", since many readers of JSON keep only 53 bits of a number. */
json_t *json_address(uint64_t address);
void json_set_count(json_t *object, const char *key, uint64_t count);

/* `path` is a member's name, or several joined by dots. What is missing reads as NULL, 0 or "". */
json_t *json_at(const json_t *object, const char *path);
uint64_t json_count_at(const json_t *object, const char *path);
const char *json_text_at(const json_t *object, const char *path);

/* Sorts an array of objects by a number, largest first and stably, and keeps `limit` (0: all). */
void json_rank(json_t *rows, const char *path, size_t limit);

enum column_format {
	COLUMN_TEXT,	/* left-aligned, and escaped for a terminal */
	COLUMN_COUNT,	/* 1,234,567 */
	COLUMN_ID,	/* 1234567 */
	COLUMN_BYTES,	/* 1.5 MiB */
	COLUMN_PERCENT, /* from a fraction: 12.3% */
	COLUMN_REAL,	/* 1.25 */
};

struct column {
	const char *title; /* NULL ends a list */
	const char *path;
	enum column_format format;
};

/* An array of objects, under a title that may be NULL. Prints nothing for an empty one. */
void print_table(FILE *out, const char *title, const json_t *rows, const struct column *columns);
/* One object, as a line for each column that it has. */
void print_fields(FILE *out, const json_t *object, const struct column *columns);
/* As fprintf() and a newline, with the whole line escaped for a terminal. */
void print_line(FILE *out, const char *format, ...) G_GNUC_PRINTF(2, 3);
