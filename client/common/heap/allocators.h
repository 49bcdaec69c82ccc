/* The allocators' functions: how to find them in a module, and whose code an instruction is. */
#pragma once

#include "common/symbols/symbols.h"

/* Arguments count from 1, and 0 means that the function has none of that role. */
struct allocator_function {
	const char *name;
	uint8_t family;
	uint8_t size, count; /* multiplied */
	uint8_t released;
	uint8_t out; /* points to where the new block's address goes; else that is the result */
};

struct allocator_entry {
	uint64_t pc;
	struct allocator_function function;
	uint8_t flags; /* enum tracerd_allocation_flag */
};

/* The names of the built-in families from TRACERD_FAMILY_FIRST_POOL on. Ends with NULL. */
extern const char *const builtin_pools[];

/* Appends a struct allocator_entry for each distinct address of a built-in function. */
void allocators_find(struct module *module, GArray *entries);

enum code_role {
	CODE_PROGRAM,
	/* It may touch freed blocks outside any call that we follow, as when a thread ends. */
	CODE_ALLOCATOR,
	/* The C library, which reads strings in whole vectors or words. */
	CODE_READS_AHEAD,
	/* memcpy and memmove, which read not a byte more than they copy. */
	CODE_COPIES,
};

struct code_roles;

struct code_roles *code_roles_new(void);
void code_roles_free(struct code_roles *roles);
enum code_role code_role_at(struct code_roles *roles, struct module *module, uint64_t pc);
