/* The caches and TLBs to simulate, and which cores share each. */
#pragma once

#include "client/report/analyses/cache/store.h"
#include "common/topology.h"

enum level {
	LEVEL_L1I,
	LEVEL_L1D,
	LEVEL_L2,
	LEVEL_L3,
	LEVEL_L4,
	LEVEL_ITLB,
	LEVEL_DTLB,
	LEVEL_STLB, /* the second level, for code and data */
	LEVEL_COUNT,
};

extern const char *const level_names[LEVEL_COUNT];

static inline bool level_is_tlb(enum level level)
{
	return level >= LEVEL_ITLB;
}

#define LAYOUT_NO_UNIT UINT32_MAX

/* One physical cache or TLB. */
struct unit {
	enum level level;
	enum policy policy;
	uint64_t size; /* bytes; entries for a TLB */
	uint32_t ways; /* 0: fully associative */
};

struct layout_core {
	uint32_t cpu;
	uint32_t units[LEVEL_COUNT]; /* positions in layout.units */
};

struct layout {
	GArray *units; /* struct unit. Some may serve no core */
	/* struct layout_core. Each physical core's first CPU comes before all second ones. */
	GArray *cores;
	uint64_t line_size, page_size;
	bool invalidate, prefetch;
	bool assumed; /* the machine's caches are unknown, and common ones stand in */
};

/* The machine's own hierarchy under LRU, with one core for each CPU. topology may be NULL. */
struct layout *layout_new(const struct topology *topology, uint64_t line_size, uint64_t page_size);

/* The same, but a machine that is only a shape gets the caches of the one in a trace's header. */
struct layout *layout_of_trace(const json_t *header, const struct topology *topology,
			       uint64_t line_size, uint64_t page_size);

/* Keeps each level's geometry. One that physical cores share serves all; others are private. */
void layout_set_cores(struct layout *layout, uint32_t count);
bool layout_set_policy(struct layout *layout, const char *name, GError **error);
/* Applies "LEVEL=SIZE[,WAYS][,POLICY][,private|shared[=CORES]]" or "LEVEL=none". */
bool layout_change(struct layout *layout, const char *change, GError **error);
/* Whether the ways of every unit divide its size. */
bool layout_check(const struct layout *layout, GError **error);

/* NULL if the core has no such level. */
const struct unit *layout_unit(const struct layout *layout, uint32_t core, enum level level);
/* The first core's outermost data cache. */
const struct unit *layout_last_level(const struct layout *layout);
/* In lines or pages. */
uint64_t layout_entries(const struct layout *layout, const struct unit *unit);
uint32_t layout_ways(const struct layout *layout, const struct unit *unit);
/* How many cores use the first core's unit of this level. */
uint32_t layout_sharers(const struct layout *layout, enum level level);
