/* From the claims of a walk to the named pieces of memory that go into the trace. */
#pragma once

#include "client/attach/census/walk.h"

struct pieces {
	GArray *blocks; /* struct census_block */
	json_t *names;
};

/* It adds the largest blocks that nothing has claimed. The caller frees both members. */
struct pieces pieces_of_walk(struct walk *walk);
