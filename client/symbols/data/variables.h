/* Where a program's variables are. Addresses are the file's own. */
#pragma once

#include "client/symbols/data/pointees.h"

/* Beside the registers, by their DWARF numbers: the stack pointer before the function's call. */
#define BASE_CALLER_SP FRAME_REGISTERS

enum place_kind {
	PLACE_VALUE,   /* it equals base + offset */
	PLACE_MEMORY,  /* it lies at base + offset */
	PLACE_POINTED, /* it lies where the word there points */
};

/* Where a variable, or a piece of it, is while the pc is in a range. */
struct placement {
	uint64_t start, end;
	const struct pointee *variable;
	uint64_t size;		    /* of the variable; 0 if that is not fixed */
	uint64_t piece, piece_size; /* the size is 0 for all of it */
	int64_t offset;
	uint8_t kind, base;
	uint16_t depth; /* of inlining */
};

struct routine {
	uint64_t entry;
	bool may_return;    /* a value; false if DWARF says that it returns none */
	GArray *ranges;	    /* struct die_range, by address */
	GArray *placements; /* those of the outermost scopes first */
};

/* The function around this address, with no placements if it has no DWARF. NULL if there is none.
 */
const struct routine *routine_at(struct module *module, uint64_t address);

/* What the function at this address returns a pointer to, or NULL. */
const struct pointee *result_of(struct module *module, uint64_t entry);

/* The memory of a variable of image_statics(). */
const struct pointee *static_pointee(struct image *image, Dwarf_Die *die);
/* That of the variable which holds this address, and where that begins; or NULL. */
const struct pointee *global_at(struct module *module, uint64_t address, uint64_t *start);
/* The same for an offset from the thread pointer. */
const struct pointee *thread_local_at(struct module *module, int64_t offset, int64_t *start);
/* From its address in image_statics() to its offset from the thread pointer. 0 in a library. */
int64_t thread_local_offset(struct module *module, uint64_t address);
/* Whether an array or a structure at this place is one that the function was given by address. */
bool placement_is_borrowed(const struct placement *placement);
