/* What an allocator's function does with its arguments. The client finds these in each module. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HOOK_ARGUMENTS 6

/* An argument's roles. A function with neither SIZE nor RELEASED only looks at the heap. */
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
