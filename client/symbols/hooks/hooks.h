/* Finds the functions in a module whose calls --allocations records. */
#pragma once

#include "client/symbols/symbols.h"
#include "proto/hook.h"

struct hook_site {
	uint64_t pc;
	union hook hook;
};

/* The names of the built-in families from TRACERD_FAMILY_FIRST_POOL on. Ends with NULL. */
extern const char *const builtin_pools[];
/* Whether the family of this name hands out memory that only a device can use. */
bool pool_is_on_device(const char *name);

/*
 * Each appends a struct hook_site for each distinct address. A process's program sets
 * *is_new_replaced, and its libraries read it.
 */
void allocators_find(struct module *module, bool *is_new_replaced, GArray *sites);
void string_routines_find(struct module *module, GArray *sites);
void offload_calls_find(struct module *module, GArray *sites);

/* The one at this pc, or NULL. */
static inline struct hook_site *hook_site_at(const GArray *sites, unsigned from, uint64_t pc)
{
	for (unsigned i = from; i < sites->len; i++)
		if (g_array_index(sites, struct hook_site, i).pc == pc)
			return &g_array_index(sites, struct hook_site, i);
	return NULL;
}
