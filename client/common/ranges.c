#include "client/common/ranges.h"

GTree *address_tree_new(GDestroyNotify release)
{
	return OWNED(g_tree_new_full(compare_keys, NULL, NULL, release), g_tree_unref);
}

static void add(GTree *ranges, struct range range)
{
	if (range.start < range.end && range.value)
		g_tree_insert(ranges, KEY(range.start), g_memdup2(&range, sizeof(range)));
}

void ranges_set(GTree *ranges, struct range range)
{
	for (const struct range *last;
	     range.start < range.end &&
	     (last = value_of(neighbours_of(ranges, range.end - 1).before)) &&
	     last->end > range.start;) {
		struct range old = *last;

		g_tree_remove(ranges, KEY(old.start));
		add(ranges, (struct range){old.start, range.start, old.value});
		add(ranges, (struct range){range.end, old.end, old.value});
	}
	add(ranges, range);
}

const struct range *ranges_at(GTree *ranges, uint64_t address)
{
	const struct range *range = value_of(neighbours_of(ranges, address).before);

	return range && address < range->end ? range : NULL;
}
