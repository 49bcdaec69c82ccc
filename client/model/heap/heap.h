/* The heap blocks of one address space. */
#pragma once

#include "client/model/heap/sites.h"
#include "proto/tracerd.h"

/* A block can lie inside one of an earlier layer. */
enum layer {
	LAYER_MAPPINGS,
	LAYER_STANDARD,
	LAYER_POOLS,
	LAYERS,
};

static inline enum layer layer_of(uint64_t family)
{
	if (family >= TRACERD_FAMILY_FIRST_POOL)
		return LAYER_POOLS;
	return family <= TRACERD_FAMILY_ANY ? LAYER_STANDARD : LAYER_MAPPINGS;
}

struct heap {
	struct blocks layers[LAYERS];
	uint32_t space;
	struct sites *sites;	 /* or NULL */
	struct devices *devices; /* see devices.h; NULL until there is offload */
	unsigned threads;
	bool is_complete; /* every allocation since its exec is known */
	uint64_t changes;
};

/* Both live in the scope. */
struct heap *heap_new(uint32_t space, struct sites *sites);
struct heap *heap_fork(struct heap *parent);

struct heap_call call_by(const struct tracerd_batch *batch, uint64_t stack);

/* Optional, before the batch's events are followed. It only makes that faster. */
void heap_prefetch(const struct heap *heap, const struct tracerd_batch *batch);
/* Takes any event. Returns the block that it allocated, grew or freed, unless that is a mapping. */
const struct heap_block *heap_follow(struct heap *heap, const struct tracerd_batch *batch,
				     const struct tracerd_record *record);
