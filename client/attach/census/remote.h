/* The target's memory, as the worker reads it for us: by pages, in batches, and within a budget. */
#pragma once

#include "client/common/containers.h"
#include "proto/census.h"

#define REMOTE_PAGE UINT64_C(4096)

/* The ranges' bytes one after another, until its next call. NULL if there will be no more. */
typedef const uint8_t *remote_reader(void *context, const struct memory_range *ranges, size_t count,
				     size_t bytes);

struct remote {
	remote_reader *read;
	void *context;
	/* Counts and not times, so that the names do not depend on the machine's load. */
	size_t pages_left, trips_left;
	bool is_streaming; /* only the latest batch is kept */

	GHashTable *pages; /* by address; NULL while one is wanted */
	GArray *wanted;
	GPtrArray *batches;
	uint64_t last_page, ahead_end, ahead;
	const uint8_t *last_bytes;
};

/* The caller sets the members up to is_streaming. */
void remote_init(struct remote *remote);
void remote_clear(struct remote *remote);
/* A new budget. */
void remote_allow(struct remote *remote, size_t pages, size_t trips);
/* Asks for these bytes with the next batch. */
void remote_want(struct remote *remote, uint64_t address, uint64_t size);
/* Fetches what it lacks. False once the budget is spent. Absent pages read as zeros. */
bool remote_word(struct remote *remote, uint64_t address, uint64_t *word);
/* The same, in the form of an unwinder's callback. */
bool remote_read(void *remote, uint64_t address, void *bytes, size_t size);
