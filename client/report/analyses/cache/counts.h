/* What a simulation counts. */
#pragma once

#include "client/common/containers.h"
#include "client/report/analyses/cache/layout.h"

struct misses {
	uint64_t accesses; /* to data */
	uint64_t at[LEVEL_COUNT];
};

/* As in cachegrind, an access that straddles two lines and misses both is one miss. */
struct level_counts {
	uint64_t accesses, misses, invalidations;
	uint64_t fills; /* lines that missed */
};

struct cache_counts {
	struct level_counts levels[LEVEL_COUNT];
	/* struct misses. Objects have no accesses, since only misses are looked up. */
	struct dense by_instruction, by_object, by_thread;
};
