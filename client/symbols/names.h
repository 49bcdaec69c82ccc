/* Inside the symbols library: between the names in symbol tables and those that people write. */
#pragma once

#include "client/symbols/symbols.h"

/* Demangled, and without a version or the suffixes that compilers add. The caller frees it. */
char *readable_name(const char *raw, enum symbol_kind kind);
/*
 * What an external procedure or common block with this symbol is called, if it is Fortran's; NULL
 * if it cannot be. The caller frees it.
 */
char *fortran_name(const char *raw);
/* A readable name without return type, parameters and ABI tags. The caller frees it. */
char *qualified_name(const char *readable);

/* Code that was moved out of a function, and that is jumped to, never called. */
bool is_cold_part(const char *raw);

struct name_query {
	char *text;   /* as typed */
	char *packed; /* without spaces */
	char *needle; /* occurs in every raw name that can match, whatever the case */
};

void name_query_init(struct name_query *query, const char *text);
void name_query_clear(struct name_query *query);
typedef struct name_query NameQuery;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(NameQuery, name_query_clear)

enum name_match {
	MATCH_NONE,
	MATCH_UNQUALIFIED, /* "step" for "solver::step" */
	MATCH_WHOLE,
};

enum name_match name_query_match(const struct name_query *query, const char *raw,
				 enum symbol_kind kind);

/* Edits from one name to the other, ignoring case; limit + 1 if there are more. */
unsigned name_distance(const char *a, const char *b, unsigned limit);
