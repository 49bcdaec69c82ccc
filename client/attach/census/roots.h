/* Where the ways into the heap begin: globals, thread-locals, and the variables of open calls. */
#pragma once

#include "client/attach/census/walk.h"

/* A variable with a pointer in it. */
struct static_root {
	const struct pointee *variable;
	uint64_t address; /* or its offset from the thread pointer */
	uint64_t size;
	bool is_thread_local;
};

/* Reads the DWARF of the program and of its own libraries, which takes long. The program's come
 * first. */
GArray *static_roots_find(const struct module_set *modules);
/* The first thread's calls count for more than the others'. */
void roots_add(struct walk *walk, const GArray *statics, const struct user_regs_struct *threads,
	       size_t count);
