/* The memory and registers whose pointers keep a block reachable. */
#pragma once

#include "client/attach/census/remote.h"
#include "client/attach/leaks/inventory.h"

struct held_process {
	pid_t tid;
	const struct inventory *inventory;
	struct module_set *modules;
	struct remote *remote;
	GArray *registers; /* struct user_regs_struct; a thread that is exiting comes first */
	GArray *pointers;  /* uint64_t */
	bool is_exiting;
	bool is_in_allocator; /* a block may be on its way to another place */
};

/* Returns struct span, by address, and adds what the registers have to the process's pointers. */
GArray *roots_find(const struct held_process *process);
