/* Whose code an instruction is, as far as that excuses its accesses and its frees. */
#pragma once

#include "client/common/containers.h"
#include "client/symbols/symbols.h"

enum code_role {
	CODE_PROGRAM,
	/* It may touch freed blocks outside any call that we follow, as when a thread ends. */
	CODE_ALLOCATOR,
	/* The C library, which reads strings in whole vectors or words. */
	CODE_OVERREADS,
	/* memcpy and memmove, which read not a byte more than they copy. */
	CODE_COPIES,
	/* A kernel for offload, in an image that has been loaded to run on the host's CPU. */
	CODE_DEVICE,
};

/* `known` starts as zeros, and keeps what is found out about each module. */
enum code_role code_role_at(struct table *known, struct module *module, uint64_t pc);
/* Or its loader. */
bool module_is_c_library(const struct module *module);
