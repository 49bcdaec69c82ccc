/* Whose code an instruction is, as far as that excuses its accesses and its frees. */
#pragma once

#include "client/symbols/symbols.h"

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
