/* What lies where in a type. A suffix is what follows a variable's name, as ".cells[].flux" does.
 */
#pragma once

#include "client/symbols/data/types.h"

/* "[][]", or Fortran's "(:,:)". */
void append_indices(GString *text, enum language language, unsigned rank);

struct part {
	struct type *type; /* the innermost */
	uint64_t within;
	const char *suffix; /* interned */
	uint64_t stride;    /* of the innermost array on the way, or 0 */
};

struct part type_part_at(struct type *type, uint64_t offset);

struct link {
	uint64_t offset;
	const char *suffix;
	struct type *pointer;
};

/* A type's pointers. Of a long array within it, only the first elements count. */
const GArray *type_links(struct type *type);

/* {"size", "fields"}, as tracerd-trace(5) has it; NULL unless it has named members. */
json_t *type_layout(struct type *type);
