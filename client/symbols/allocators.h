/* The allocators' functions, and how to find them in a module. */
#pragma once

#include "client/symbols/symbols.h"

/* Arguments count from 1, and 0 means that the function has none of that role. */
struct allocator_function {
	const char *name;
	uint8_t family;
	uint8_t size, count; /* multiplied */
	uint8_t released;
	uint8_t out;   /* points to where the new block's address goes; else that is the result */
	bool measures; /* `size` is a block, and the result is how much of it may be used */
};

struct allocator_entry {
	uint64_t pc;
	struct allocator_function function;
	uint8_t flags; /* enum tracerd_allocation_flag */
};

/* The names of the built-in families from TRACERD_FAMILY_FIRST_POOL on. Ends with NULL. */
extern const char *const builtin_pools[];

/*
 * Appends a struct allocator_entry for each distinct address of a built-in function. A process's
 * program sets *is_new_replaced, and its libraries read it.
 */
void allocators_find(struct module *module, bool *is_new_replaced, GArray *entries);
