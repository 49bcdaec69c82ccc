/* What an allocator's function does with its arguments. The client finds these in each module. */
#pragma once

#include "common/x86/instruction.h"

#define HOOK_ARGUMENTS 6

/* The roles that an argument can have. With neither SIZE nor RELEASED, it only looks at the heap.
 */
enum hook_role {
	HOOK_SIZE,
	HOOK_COUNT,    /* multiplies the size */
	HOOK_RELEASED, /* the block that it gives up */
	HOOK_OUT,      /* where it puts the new block, if it returns 0 instead */
	HOOK_ROLES,
};

/* One word, so that it can travel in a mark. */
union hook {
	struct {
		uint8_t arguments[HOOK_ROLES]; /* from 1; 0 if none has the role */
		uint8_t family;		       /* enum tracerd_family */
		uint8_t flags;		       /* enum tracerd_allocation_flag */
		bool exists;
		bool measures; /* HOOK_SIZE is a block, and the result its usable size */
	};
	uint64_t word;
};

/* The register of the argument in this role, or X86_NO_GPR. */
static inline enum x86_gpr hook_register(union hook hook, enum hook_role role)
{
	static const uint8_t registers[1 + HOOK_ARGUMENTS] = {
		X86_NO_GPR, X86_RDI, X86_RSI, X86_RDX, X86_RCX, X86_R8, X86_R9,
	};

	return hook.arguments[role] <= HOOK_ARGUMENTS ? registers[hook.arguments[role]]
						      : X86_NO_GPR;
}
