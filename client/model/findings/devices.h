/*
 * The host's side of offload: which block is a copy of which host array, and the latest launches.
 * No runtime's entry points tell the first outright. It follows from the sizes of what is allocated
 * while an array is mapped, and from copies.
 */
#pragma once

#include "client/model/program.h"

#define KEPT_LAUNCHES 8

struct device_block {
	uint64_t start, size;
	struct heap_call allocated; /* it tells this block from a later one in its place */
	uint64_t host;		    /* 0 if it is not known */
	const char *expression;	    /* as the map clause has it, or NULL */
	struct heap_call unmapped;  /* a runtime may keep the memory after that */
	unsigned references;
};

struct launch {
	struct heap_call call;
	uint64_t subject;
	const char *name; /* or NULL */
};

struct devices {
	GTree *blocks;	     /* struct device_block, by start */
	GTree *present;	     /* the same, by host, while they are mapped */
	GHashTable *kernels; /* a handle -> its name */
	struct table calls;
	struct launch launches[KEPT_LAUNCHES]; /* a ring */
	uint64_t launch_count;
	bool has_failed;
};

/* After the heap has followed the event. Returns the stack of a call that has told of a fault, or
 * 0. */
uint64_t devices_follow(struct program *program, struct heap *heap,
			const struct tracerd_batch *batch, const struct tracerd_record *record);

/* NULL unless the block is one that a runtime has for a device. */
const struct device_block *devices_block(const struct heap *heap, const struct heap_block *block);
/* The one that holds the address, or is nearest; or NULL. */
const struct heap_block *devices_nearest(const struct heap *heap, uint64_t address);
/* Whether an offload runtime's own code has allocated it. */
bool is_runtimes_block(struct program *program, const struct heap *heap,
		       const struct heap_block *block);
