/* Which accesses reach memory: each node has one cache, as large as the machine's last level. */
#pragma once

#include "client/common/sparse.h"
#include "client/report/framework/trace.h"
#include "common/topology.h"

struct node_caches {
	struct trace *trace;
	uint64_t sets;
	uint32_t nodes;
	struct dense by_node; /* struct node_cache *; the last is for an unknown node */
	struct sparse users;  /* by page */
};

void node_caches_init(struct node_caches *caches, struct trace *trace,
		      const struct topology *topology);
/* For the bytes of one object in one page. A range does if its last line does. */
bool reaches_memory(struct node_caches *caches, uint32_t node, uint32_t space,
		    const struct object *object, uint64_t address, uint64_t size);
/*
 * Adds to `movable`, by object, the accesses to memory that would turn local if each page lay on
 * the node that fetches most of it, and not on the first to do so. It is a lower bound.
 */
void node_caches_find_movable(struct node_caches *caches, struct dense *movable);
