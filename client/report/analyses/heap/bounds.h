/* What an address is to a heap. There are no red zones, so only what is certain counts as wrong. */
#pragma once

#include "client/model/heap/heap.h"

struct verdict {
	const struct heap_block *block; /* that the access misuses; NULL if it is fine */
	uint64_t start, end;		/* if it is fine: then so is all within these */
	bool is_gap;			/* they are in no block */
};

struct verdict bounds_judge(const struct heap *heap, uint64_t address, uint64_t size);
