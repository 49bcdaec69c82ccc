/* The inside of struct objects: spaces.c follows the events, objects.c answers look-ups. */
#pragma once

#include "client/common/containers.h"
#include "client/model/heap/snapshot.h"
#include "client/report/framework/objects.h"
#include "client/symbols/symbols.h"

struct named_object {
	struct object object;
	struct module *module; /* of a global, or of a mapping that is part of one */
	char *name;	       /* NULL until it is asked for */
	const char *symbol;
	bool ended; /* a stack whose thread is gone */
};

struct region {
	uint64_t start, end;
	const struct tracerd_mapping *mapping;
};

/* Trees are keyed by start address, and their ranges never overlap. */
struct space {
	uint32_t index;
	GTree *regions; /* struct region: what is mapped */
	GTree *extents; /* struct extent: live heap blocks, and other answers so far */
	/* struct extent: live heap blocks from before a fork, until they are needed in `extents`.
	 */
	struct snapshot *at_fork;
	GTree *stacks;		/* a thread's first stack pointer -> struct named_object */
	GHashTable *heap_sites; /* stack id -> object */
	GHashTable *globals;	/* address -> object */
	GHashTable *mapped;	/* name -> object */
	struct module_set *modules;
	GPtrArray *code;	 /* every executable mapping there has been, oldest first */
	GPtrArray *without_note; /* those of files whose module is not known yet */
	struct named_object *unknown;
};

#define OBJECTS_BY_PAGE (1 << 14)
#define OBJECTS_BY_GRANULE (1 << 20)

struct objects {
	struct objects_hints hints;
	/* Caches like the hints: an entry may be any extent, live or empty, so it is checked. */
	const struct extent *by_page[OBJECTS_BY_PAGE];
	const struct extent *by_granule[OBJECTS_BY_GRANULE];

	struct trace *trace;
	GPtrArray *all;		 /* struct named_object, by index */
	struct dense spaces;	 /* struct space * */
	struct dense stacks;	 /* struct named_object *, by thread */
	struct dense last_freed; /* struct extent, by thread: a failed realloc undoes it */
	GHashTable *parents;	 /* a forked child's pid -> its parent's space */
	GPtrArray *extent_slabs; /* extents are reused and never freed, as caches point at them */
	GPtrArray *spare_extents;
};

struct space *objects_space(struct objects *objects, uint32_t index);
struct named_object *space_new_object(struct objects *objects, const struct space *space,
				      enum object_kind kind, uint64_t start, uint64_t size);
const struct extent *space_add_extent(struct objects *objects, struct space *space,
				      struct extent value);
/* Forgets the answers that overlap a range. Heap blocks are facts, and go only if told to. */
void space_forget(struct objects *objects, struct space *space, uint64_t start, uint64_t end,
		  bool heap_too);
/* Moves the block of `at_fork` that holds this address, if any, to `extents`. */
void space_recall(struct objects *objects, struct space *space, uint64_t address);
const struct region *space_region_at(const struct space *space, uint64_t address);

struct neighbours {
	GTreeNode *before; /* the last at or below an address */
	GTreeNode *after;
};

static inline struct neighbours neighbours_of(GTree *tree, uint64_t address)
{
	GTreeNode *after = g_tree_upper_bound(tree, KEY(address));

	return (struct neighbours){after ? g_tree_node_previous(after) : g_tree_node_last(tree),
				   after};
}

static inline void *value_of(GTreeNode *node)
{
	return node ? g_tree_node_value(node) : NULL;
}

static inline uint64_t end_of(uint64_t start, uint64_t size)
{
	return start + size < start ? UINT64_MAX : start + size;
}
