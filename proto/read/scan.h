/* Goes through the chunks in the file's order, checks that order, and hands each to its taker. */
#pragma once

#include "proto/read/merge.h"

#include <xxhash.h>

struct tracerd_reader {
	struct context context;
	struct input input;
	struct definitions definitions;
	struct merge merge;
	struct batch *batch;
	bool is_merged;

	uint32_t share, shares;
	uint64_t records_chunks;
	chunk_filter *filter;
	void *filter_context;

	const char *header, *footer;
	uint64_t watermark;
	ARRAY(uint64_t) thread_times;
	XXH64_state_t *expected_index, *found_index;
	uint64_t index_offset;
	ARRAY(struct chunk_summary) index;

	/* The scan has ended, in context.status, but chunks from before may still be waiting. */
	bool is_scanned;
	bool is_finished;
};

/* Takes one chunk. It leaves the last as after a failure, with TRACERD_END as the status. */
void scan_chunk(struct tracerd_reader *reader);
/* Fills reader->index from a file's end. */
void scan_index(struct tracerd_reader *reader);
