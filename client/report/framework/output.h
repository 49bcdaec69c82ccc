/* Where a report goes, and results as text. */
#pragma once

#include "client/common/json.h"
#include "client/common/text.h"

/* Opens a file to write, unless it is a trace: `-o` before a list of them must not lose one. */
int output_open(const char *path, GError **error);
/*
 * The first makes that file stdout, and the second empties it: a report that fails in between
 * leaves the last one as it was. NULL and "-" change nothing.
 */
bool output_redirect(const char *path, GError **error);
bool output_begin(const char *path, GError **error);
/* output_open() as a stream, and the check that all of it was written. */
FILE *output_fopen(const char *path, GError **error);
bool output_fclose(FILE *file, const char *path, GError **error);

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

#define COLUMNS(...) ((const struct column[]){__VA_ARGS__, {0}})

/* An array of objects, under a title that may be NULL. Prints nothing for an empty one. */
void print_table(FILE *out, const char *title, const json_t *rows, const struct column *columns);
/* The same with two lists of columns, for tables that begin alike. */
void print_joined(FILE *out, const char *title, const json_t *rows, const struct column *first,
		  const struct column *rest);
/* Ends the line before it, and prints one object as a line for each column that it has. */
void print_fields(FILE *out, const json_t *object, const struct column *columns);
/* An array of rows of counts, in which row and column i have the same name. */
void print_matrix(FILE *out, const char *title, const json_t *matrix, char *const *names);
void print_json(FILE *out, const json_t *json, size_t flags);

/* format_count() and format_size(), in strings that the scope frees. */
const char *count_text(uint64_t count);
const char *size_text(uint64_t bytes);
