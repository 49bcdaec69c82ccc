/* Memory, known by the way to it from a variable, or only by its type. Equal ones have one address.
 */
#pragma once

#include "client/symbols/data/parts.h"

struct pointee {
	const char *path;     /* as "mesh->velocity"; NULL if only the type is known */
	const char *function; /* whose variable the path begins with, or NULL */
	struct type *type;    /* of one element */
	enum language language;
	uint16_t rank;
	bool is_list;	/* it is sure to be an array */
	bool is_direct; /* the path is the memory itself, and not a pointer to it */

	const struct pointee *parent;
	bool is_from_global;
};

/* As a variable's name: the structure in which gcc gives an OpenMP region its variables. */
#define SHARED_VARIABLES ""

/* The memory of a variable. Both names may be NULL. */
const struct pointee *pointee_of_variable(struct type *type, const char *name,
					  const char *function);
const struct pointee *pointee_of_type(struct type *type);
/* Where the pointer at this suffix leads. is_many: `from` is an array. */
const struct pointee *pointee_follow(const struct pointee *from, bool is_many, const char *suffix,
				     struct type *pointer);
/* The same memory, found to be of a derived class. */
const struct pointee *pointee_as(const struct pointee *pointee, struct type *type);

/* The caller frees these two. The first is such as "mesh->velocity[]", "*mesh" or "struct node". */
char *pointee_name(const struct pointee *pointee, bool is_many);
/* The first part of a field's name: "mesh->" or "cells[].". A suffix follows without its dot. */
char *pointee_stem(const struct pointee *pointee, bool is_many);

/* Whether this many bytes, as an allocator has rounded them, are an array. */
bool pointee_is_many(const struct pointee *pointee, uint64_t size, uint64_t slack);
/* The name of a block, as tracerd-trace(5) has it. */
json_t *pointee_describe(const struct pointee *pointee, bool is_many);
