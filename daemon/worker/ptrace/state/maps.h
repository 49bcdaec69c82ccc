/* What is mapped where in an address space. */
#pragma once

#include "proto/tracerd.h"

#include <glib.h>
#include <stdbool.h>

#define PAGE_BYTES UINT64_C(4096)
#define USER_ADDRESS_END (UINT64_C(1) << 56)
/* Our own mappings carry this in their path, and so do those that a killed worker left. */
#define OWN_MAPPING_NAME "tracerd-cache"

/* What is left of one mapping. */
struct region {
	struct tracerd_mapping mapping; /* path is interned */
	bool ours;
	bool announced; /* observers have been told of it */
	bool has_code;	/* an engine has copied code from it */
	uint8_t engine_flags;
};

struct maps {
	GTree *regions; /* by start; they never overlap */
	uint64_t heap_end, vdso;
};

static inline uint64_t page_up(uint64_t address)
{
	return (address + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1);
}

void maps_init(struct maps *maps);
void maps_clear(struct maps *maps);

/* Regions are valid until the next change. */
struct region *maps_find(const struct maps *maps, uint64_t address);
/* The first region that ends after this address, or NULL. */
struct region *maps_next(const struct maps *maps, uint64_t address);
/* The last region that starts at or before this address, or NULL. */
struct region *maps_previous(const struct maps *maps, uint64_t address);
struct region *maps_find_executable(const struct maps *maps, uint64_t address);
bool maps_is_in_vdso(const struct maps *maps, uint64_t address);

/* Inserts the part of a region from start to end, where there is nothing. */
void maps_insert(struct maps *maps, const struct region *whole, uint64_t start, uint64_t end);
/* Removes a range. Returns whether any region there had been announced. */
bool maps_carve(struct maps *maps, uint64_t start, uint64_t end);

#define FOR_EACH_REGION(name, maps, from, to)                \
	for (struct region * (name) = maps_next(maps, from); \
	     (name) && (name)->mapping.start < (to);         \
	     (name) = maps_next(maps, (name)->mapping.end))

/* A table whose keys, which it frees, begin with an address. */
static inline GHashTable *address_table_new(GDestroyNotify free_key)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal, free_key, NULL);
}

void remove_addresses(GHashTable *table, uint64_t start, uint64_t end);
