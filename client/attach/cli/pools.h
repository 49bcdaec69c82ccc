/* --allocator: a pair of the program's own functions that hand out and take back blocks. */
#pragma once

#include "client/symbols/allocators.h"

#define POOL_SYNTAX "ALLOC[,size=N[*M]][,out=N],FREE[,pointer=N]"

struct pool {
	char **words; /* holds the names */
	struct allocator_function allocate, release;
	bool is_found;
};

/* Failures are ERROR_USAGE. Clear the pool either way. */
bool pool_parse(struct pool *pool, const char *text, uint8_t family, GError **error);
void pool_clear(struct pool *pool);
