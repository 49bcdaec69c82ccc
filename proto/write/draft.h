/* A chunk before compression. */
#pragma once

#include "proto/format/chunk.h"
#include "proto/write/bytes.h"
#include "proto/write/compressor.h"

struct draft {
	struct chunk_header header;
	size_t count;
	GByteArray *sections[SECTION_COUNT];
};

struct draft *draft_new(enum chunk_type type, size_t sections);
void draft_free(struct draft *draft);
/* Its header and sections together. */
size_t draft_size(const struct draft *draft);

/*
 * Frees the draft and returns the chunk, complete but for the header's check. Without a compressor,
 * nothing is compressed.
 */
GByteArray *draft_pack(struct draft *draft, struct compressor *compressor);
/* An uncompressed chunk of one section. */
GByteArray *plain_chunk(enum chunk_type type, const void *bytes, size_t size);

/* These add to a draft of definitions. */
void draft_define(struct draft *draft, enum definition type, const void *bytes, size_t size);
void draft_define_note(struct draft *draft, uint32_t type, uint64_t id, const void *bytes,
		       size_t size);

/* These add to a draft of records. gap is the number of runs since the last mark. */
void draft_add_event(struct draft *draft, uint64_t gap, enum tracerd_kind kind,
		     const uint64_t *fields, size_t field_count, const void *data,
		     size_t data_size);
void draft_set_state(struct draft *draft, uint64_t runs, unsigned table_bits, uint32_t cpu,
		     uint64_t window);
