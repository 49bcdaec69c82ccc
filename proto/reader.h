/* What the reader offers to tracerd's own programs, beyond tracerd.h. It is not installed. */
#pragma once

#include "proto/block.h"

/* With TRACERD_WANT_BLOCKS: a block record is a whole run, for the functions below. */
#define WANT_RUNS (UINT32_C(1) << 31)

/* Valid as long as the batch. The first can be loaded even if the run has none. */
static inline const uint64_t *record_values(const struct tracerd_record *run)
{
	return (const uint64_t *)(uintptr_t)run->address;
}

/* Dense, from 1: one for each block and length. */
static inline uint32_t record_path(const struct tracerd_record *run)
{
	return run->element_size;
}

/* The memory that record_values() can point to in this batch, which must be the reader's own. */
const uint64_t *batch_values(const struct tracerd_batch *batch, size_t *count);

/* For what only the header can decide. It comes before the first batch. */
bool reader_change_options(struct tracerd_reader *reader, const struct tracerd_options *options);

void reader_block(const struct tracerd_block *block, struct block *out);

struct note {
	uint64_t type, id; /* the key */
	const void *bytes;
	size_t size;
};

/* In the file's order; NULL past the last so far. */
const struct note *reader_note_at(const struct tracerd_reader *reader, size_t index);

/* What is known of a chunk of records without reading it. */
struct chunk_summary {
	uint32_t thread, tid, instructions;
	uint64_t first_time, last_time, last_window;
};

/*
 * Is asked about each chunk of records in the file's order, before it is read. One that it turns
 * down is treated as another share's.
 */
typedef bool chunk_filter(void *context, const struct chunk_summary *chunk);
void reader_set_filter(struct tracerd_reader *reader, chunk_filter *filter, void *context);

/* Is called before the notes or mappings change, for the sake of a thread that looks at them. */
typedef void change_guard(void *context);
void reader_set_guard(struct tracerd_reader *reader, change_guard *guard, void *context);

/*
 * All chunks of records, from the index. They live as long as the reader. NULL for a pipe, or a
 * file without a sound index.
 */
const struct chunk_summary *reader_index(struct tracerd_reader *reader, size_t *count);
