/* A function whose calls are recorded. The client finds these in each module. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HOOK_ARGUMENTS 6

enum hook_kind {
	HOOK_NONE,
	/* With neither HOOK_SIZE nor HOOK_RELEASED, it only looks at the heap. */
	HOOK_ALLOCATOR,
	HOOK_MEASURER,	 /* HOOK_SIZE is a block, and the result is its usable size */
	HOOK_DUPLICATOR, /* HOOK_SIZE is a string, of which it makes a copy; HOOK_COUNT limits that
			  */
	HOOK_STRING,	 /* HOOK_COUNT limits how many elements it reads */
	HOOK_OFFLOAD,
};

/* What an argument is for. */
enum hook_role {
	HOOK_SIZE,
	HOOK_COUNT,    /* multiplies the size */
	HOOK_RELEASED, /* the block that it gives up */
	HOOK_OUT,      /* where it puts the new block, if it returns 0 instead */
	HOOK_ROLES,

	/* Of a HOOK_OFFLOAD: a kernel or a copy's target, and a copy's source or a name. */
	HOOK_SUBJECT = HOOK_COUNT,
	HOOK_SOURCE = HOOK_RELEASED,
};

/* How far a routine is defined to read from its first two arguments. */
enum string_form {
	STRING_LENGTH,	       /* strlen */
	STRING_FIND,	       /* strchr */
	STRING_COPY,	       /* strcpy */
	STRING_APPEND,	       /* strcat */
	STRING_COMPARE,	       /* strcmp */
	STRING_COMPARE_FOLDED, /* strcasecmp */
	STRING_SPAN,	       /* strspn */
	STRING_FIND_ANY,       /* strpbrk */
	STRING_FIND_STRING,    /* strstr */
	MEMORY_FIND,	       /* memchr */
	MEMORY_FIND_LAST,      /* memrchr */
	MEMORY_COMPARE,	       /* memcmp */
	STRING_FORMS,
};

/* Where the worker finds what a HOOK_OFFLOAD is given in memory. */
enum offload_form {
	OFFLOAD_IN_REGISTERS,
	OFFLOAD_NAME,	      /* HOOK_SOURCE points to it */
	OFFLOAD_MAP_LISTS,    /* HOOK_SIZE counts them; LLVM's lists are the arguments after it */
	OFFLOAD_KERNEL_BLOCK, /* HOOK_SOURCE points to LLVM's KernelArgsTy */
};

/* One word, so that it can travel in a mark. */
union hook {
	struct {
		uint8_t arguments[HOOK_ROLES]; /* from 1; 0 if none has the role */
		uint8_t kind;
		uint8_t form; /* enum string_form or offload_form */
		union {
			uint8_t family; /* enum tracerd_family */
			uint8_t width;	/* of a string's elements */
			uint8_t action; /* enum tracerd_offload_action */
		};
		uint8_t flags; /* enum tracerd_allocation_flag */
	};
	uint64_t word;
};

static inline bool hook_is_allocator(union hook hook)
{
	return hook.kind >= HOOK_ALLOCATOR && hook.kind <= HOOK_DUPLICATOR;
}
