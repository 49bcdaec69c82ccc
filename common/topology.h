/*
 * A machine's CPUs, NUMA nodes, caches and TLBs, as the `topology` member of a trace's header holds
 * them; see tracerd-topology(5). Ids are the kernel's and may have gaps: never derive them from a
 * count.
 */
#pragma once

#include "common/id_list.h"

#include <jansson.h>
#include <stdint.h>

#define TOPOLOGY_NO_NODE UINT32_MAX

struct topology_node {
	uint32_t id;
	GArray *cpus; /* uint32_t, online ones only; may be empty */
	bool has_memory;
	uint32_t *distances; /* to each node, in the order of topology.nodes */
};

/* Nodes are named by their position in `nodes` everywhere but in what the user sees. */
typedef struct topology {
	json_t *json;
	GArray *cpus; /* uint32_t, ascending */
	struct topology_node *nodes;
	uint32_t node_count;
	GHashTable *node_of_cpu;
} Topology;

/* Describes this machine. What sysfs does not show is left out; NULL if it shows no CPUs. */
json_t *topology_describe_host(void);
/* The same from a copy of /sys, without TLBs, which only the CPU knows. */
json_t *topology_describe(const char *sysfs, GError **error);

struct topology *topology_from_json(json_t *json, GError **error);
void topology_free(struct topology *topology);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Topology, topology_free)

/* Both give a position in `nodes`, or TOPOLOGY_NO_NODE. */
uint32_t topology_node_of_cpu(const struct topology *topology, uint32_t cpu);
uint32_t topology_find_node(const struct topology *topology, uint64_t id);
