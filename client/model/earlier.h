/* The heap blocks that a census found at an attach, for as long as each lives. */
#pragma once

#include "client/common/json.h"
#include "client/model/heap/snapshot.h"
#include "proto/census.h"
#include "proto/tracerd.h"

/* Of one address space. All zeros if it has none. */
struct earlier_heap {
	const struct census_block *blocks;
	size_t count;
	const json_t *names;
	bool sees_frees;
	bool is_renewed;       /* it is one of several, and not the attach's */
	struct snapshot *gone; /* by position */
};

/* It must stay where it is, as the scope clears it. */
void earlier_load(struct earlier_heap *heap, const struct tracerd_reader *reader, uint64_t id);
void earlier_inherit(struct earlier_heap *child, struct earlier_heap *parent);

/* The live one that holds this address, or NULL. Narrows [*start, *end) to where that is so. */
const struct census_block *earlier_at(const struct earlier_heap *heap, uint64_t address,
				      uint64_t *start, uint64_t *end);
/* Ends those that overlap [*start, *end), and widens that range to hold them. */
void earlier_unmap(struct earlier_heap *heap, uint64_t *start, uint64_t *end);
/* Ends the block that starts here, and returns where it ended; or the address if there is none. */
uint64_t earlier_release(struct earlier_heap *heap, uint64_t address);
