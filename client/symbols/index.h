/* Inside the symbols library: an image's DWARF entries by address and by name. */
#pragma once

#include "client/symbols/units.h"

struct die_range {
	uint64_t start, end;
	Dwarf_Die die;
};

/* These return NULL if there is none. A split unit is given as its skeleton, which has the lines.
 */
Dwarf_Die *image_unit_at(struct image *image, uint64_t address);
Dwarf_Die *image_function_at(struct image *image, uint64_t address);
/* Appends a struct die_range for each piece of an entry's code. */
void add_code_ranges(struct image *image, Dwarf_Die *die, GArray *ranges);

/* A variable with one address, or one offset among the module's thread-local data. */
struct static_variable {
	uint64_t address;
	bool is_thread_local;
	Dwarf_Die die;
};

/* All of those, in the order of the file. The first call reads all of its DWARF. */
const GArray *image_statics(struct image *image);
/* The variable or Fortran common block that starts at this address, or NULL. */
Dwarf_Die *image_variable(struct image *image, uint64_t address);
/* The definition of the structure or class of this name, unless they differ; or NULL. */
Dwarf_Die *image_record_named(struct image *image, const char *name);

/* 0 unless it has one fixed address. */
uint64_t variable_address(Dwarf_Die *die);
/* The operand of DW_OP_addr, or of an operation that takes it from .debug_addr. */
bool operation_address(Dwarf_Attribute *location, Dwarf_Op *operation, uint64_t *address);
