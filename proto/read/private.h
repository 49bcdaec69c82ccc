/* What the reader offers, beyond the public header, to programs that rewrite traces. */
#pragma once

#include "proto/block.h"
#include "proto/format/chunk.h"

/* With TRACERD_WANT_BLOCKS: a block record's address points to the values of its run. */
#define WANT_RUNS (UINT32_C(1) << 31)

/* Needs WANT_RUNS. */
void reader_block(const struct tracerd_reader *reader, const struct tracerd_block *block,
		  struct block *out);

struct note {
	uint64_t type, id; /* the key */
	const void *bytes;
	size_t size;
};

/* In the file's order; NULL past the last so far. */
const struct note *reader_note_at(const struct tracerd_reader *reader, size_t index);

/*
 * Is asked about each chunk of records in the file's order, before it is read. One that it turns
 * down is treated as another share's.
 */
typedef bool chunk_filter(void *context, const struct chunk_header *header);
void reader_set_filter(struct tracerd_reader *reader, chunk_filter *filter, void *context);

/*
 * The headers of all chunks of records, from the index, which live as long as the reader. NULL for
 * a pipe, or a file without a sound index.
 */
const struct chunk_header *reader_index(struct tracerd_reader *reader, size_t *count);
