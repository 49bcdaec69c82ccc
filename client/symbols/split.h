/* Inside the symbols library: split DWARF, whose units lie in .dwo files or in one .dwp package. */
#pragma once

#include "client/symbols/image.h"

/* The unit with a skeleton's entries; any other unit itself. False if its file was not found. */
bool unit_contents(struct image *image, Dwarf_Die *unit, Dwarf_Die *contents);
/* A .dwo file with just this skeleton's unit, in memory; or -1. *name is for the store, to free. */
int split_unit_file(struct image *image, Dwarf_Die *skeleton, char **name);
