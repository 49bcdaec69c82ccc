#include "daemon/worker/ptrace/state/maps.h"

static int compare_starts(const void *left, const void *right, void *unused)
{
	(void)unused;
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static void region_free(void *pointer)
{
	struct region *region = pointer;

	g_ref_string_release((char *)region->mapping.path);
	g_free(region);
}

void maps_init(struct maps *maps)
{
	*maps = (struct maps){.regions = g_tree_new_full(compare_starts, NULL, NULL, region_free)};
}

void maps_clear(struct maps *maps)
{
	g_clear_pointer(&maps->regions, g_tree_unref);
}

/* NULL stands for the end of the tree. */
static GTreeNode *node_before(const struct maps *maps, GTreeNode *node)
{
	return node ? g_tree_node_previous(node) : g_tree_node_last(maps->regions);
}

struct region *maps_next(const struct maps *maps, uint64_t address)
{
	GTreeNode *after = g_tree_upper_bound(maps->regions, &address);
	GTreeNode *before = node_before(maps, after);

	if (before && ((struct region *)g_tree_node_value(before))->mapping.end > address)
		return g_tree_node_value(before);
	return after ? g_tree_node_value(after) : NULL;
}

struct region *maps_previous(const struct maps *maps, uint64_t address)
{
	GTreeNode *before = node_before(maps, g_tree_upper_bound(maps->regions, &address));

	return before ? g_tree_node_value(before) : NULL;
}

struct region *maps_find(const struct maps *maps, uint64_t address)
{
	struct region *region = maps_next(maps, address);

	return region && region->mapping.start <= address ? region : NULL;
}

struct region *maps_find_executable(const struct maps *maps, uint64_t address)
{
	struct region *region = maps_find(maps, address);

	return region && region->mapping.flags & TRACERD_MAPPING_EXECUTE ? region : NULL;
}

bool maps_is_in_vdso(const struct maps *maps, uint64_t address)
{
	const struct region *region = maps_find(maps, address);

	return region && region->mapping.start == maps->vdso;
}

void maps_insert(struct maps *maps, const struct region *whole, uint64_t start, uint64_t end)
{
	struct region *part = g_memdup2(whole, sizeof(*whole));

	part->mapping.path = g_ref_string_new_intern(whole->mapping.path);
	part->mapping.start = start;
	part->mapping.end = end;
	if (whole->mapping.inode)
		part->mapping.offset += start - whole->mapping.start;
	g_tree_insert(maps->regions, &part->mapping.start, part);
}

bool maps_carve(struct maps *maps, uint64_t start, uint64_t end)
{
	struct region *region;
	bool was_told = false;

	while ((region = maps_next(maps, start)) && region->mapping.start < end) {
		was_told |= region->announced;
		g_tree_steal(maps->regions, &region->mapping.start);
		if (region->mapping.start < start)
			maps_insert(maps, region, region->mapping.start, start);
		if (region->mapping.end > end)
			maps_insert(maps, region, end, region->mapping.end);
		region_free(region);
	}
	return was_told;
}

static gboolean is_within(void *pc, void *unused, void *bounds)
{
	(void)unused;
	return *(uint64_t *)pc >= ((uint64_t *)bounds)[0] &&
	       *(uint64_t *)pc < ((uint64_t *)bounds)[1];
}

void remove_addresses(GHashTable *table, uint64_t start, uint64_t end)
{
	g_hash_table_foreach_remove(table, is_within, (uint64_t[]){start, end});
}
