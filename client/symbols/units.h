/* Inside the symbols library: finding entries in an image's DWARF. */
#pragma once

#include "client/symbols/image.h"

/* *unit starts as NULL. dwarf may be NULL. */
bool next_unit(Dwarf *dwarf, Dwarf_CU **unit, Dwarf_Die *die);
#define FOR_EACH_CHILD(child, parent)                                       \
	for (int child##_end = dwarf_child(parent, &(child)); !child##_end; \
	     child##_end = dwarf_siblingof(&(child), &(child)))

/* These two also look at an entry's abstract origin and specification. */
const char *string_attribute(Dwarf_Die *die, unsigned name);
bool number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word *value);
/* The type of a variable, member or array's elements, without typedefs and qualifiers. */
bool peeled_type(Dwarf_Die *die, Dwarf_Die *type);
/* The bytes that a member takes up. False for static members and virtual bases. */
bool member_extent(Dwarf_Die *member, Dwarf_Die *type, uint64_t *start, uint64_t *size);

enum language {
	LANGUAGE_C, /* and C++, and all others */
	LANGUAGE_FORTRAN,
	LANGUAGE_RUST,
	LANGUAGE_GO,
};

enum language language_of(Dwarf_Die *die);
