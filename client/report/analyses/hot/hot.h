/* The counters of `hot`: cells.c fills them, and result.c reports them. */
#pragma once

#include "client/model/calls.h"
#include "client/report/framework/analysis.h"

enum pattern {
	PATTERN_SEQUENTIAL,
	PATTERN_STRIDED,
	PATTERN_GATHERED,
	PATTERN_RANDOM,
	PATTERN_FIXED,
	PATTERN_UNKNOWN, /* with no earlier access to compare it to */
	PATTERNS,
};

struct traffic {
	uint64_t count[2]; /* reads, writes */
	uint64_t bytes;
	uint64_t patterns[PATTERNS];
};

/* What one instruction did to one object under one stack. */
struct cell {
	const struct tracerd_instruction *instruction;
	const struct object *object; /* or a field of one */
	/* Only for folded stacks: a call node in an exact trace, else a snapshot's id. */
	uint64_t stack;
	struct traffic traffic;
	int64_t stride; /* of its last strided access */
};

/* The call stacks of an exact trace are the nodes of one tree. Node 0 is the empty one. */
struct call_node {
	uint64_t parent;
	const struct tracerd_instruction *call;
	uint32_t index;
};

#define RECENT_EDGES 256

enum stacks {
	STACKS_NONE,
	STACKS_OF_FUNCTIONS,
	STACKS_OF_LINES, /* in the last frame */
};

struct hot {
	struct trace *trace;
	enum stacks stacks;
	/* With stacks, one instruction stands for all that print alike, to keep cells few. */
	struct dense representatives;
	GHashTable *representatives_by_frames;
	struct table cells;
	struct dense streams;	/* two for each instruction: its reads, its writes */
	struct dense snapshots; /* by thread: that of its latest sample or hit */
	/* Where recent accesses ended or, going down, began. */
	uint64_t edges[RECENT_EDGES];
	struct table call_nodes; /* from node 1 */
};

bool hot_consume(void *state, const struct tracerd_batch *batch, GError **error);
