/* Maps from addresses: a GTree under KEY()s, and on top of that, ranges that never overlap. */
#pragma once

#include "client/common/containers.h"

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

struct range {
	uint64_t start, end;
	const void *value;
};

/* In the scope. `release` frees a value, and may be NULL. For ranges it is g_free. */
GTree *address_tree_new(GDestroyNotify release);
/* Cuts down the ranges that it overlaps. A NULL value leaves a hole. */
void ranges_set(GTree *ranges, struct range range);
const struct range *ranges_at(GTree *ranges, uint64_t address);
