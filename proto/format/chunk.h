/* The layout of a trace, as tracerd-trace(5) specifies it. */
#pragma once

#include "proto/events.h"
#include "proto/format/varint.h"

#define TRACE_MAGIC "\x89TRACERD"
#define TRACE_VERSION 2
/* The footer is followed by an index and an end chunk. */
#define PREAMBLE_INDEXED 1

struct preamble {
	char magic[8];
	uint32_t version;
	uint32_t flags;
};

enum chunk_type {
	CHUNK_HEADER = 1,
	CHUNK_DEFINITIONS = 2,
	CHUNK_RECORDS = 3,
	CHUNK_WATERMARK = 4,
	CHUNK_FOOTER = 5,
	CHUNK_INDEX = 6,
	CHUNK_END = 7,
};

enum chunk_flag {
	CHUNK_HAS_LAYOUT = 1 << 0, /* an event for which is_layout_event() holds */
	CHUNK_ENDS_THREAD = 1 << 1,
};

struct chunk_header {
	uint32_t check; /* of the rest of the header, and of its place in the file */
	uint16_t type, flags;
	uint32_t size; /* of the payload */
	uint32_t thread;
	uint64_t checksum; /* of the payload */
	uint64_t first_time, last_time;
	uint32_t tid, instructions;
	uint64_t lost;
	uint64_t last_window;
};

_Static_assert(sizeof(struct chunk_header) == 64, "the header is stored as it lies in memory");

/* Bounds a payload, both as stored and decompressed. */
#define CHUNK_MAX_SIZE (32 << 20)
#define CHUNK_MAX_SECTIONS 16
#define CHUNK_MAX_RUNS (1 << 25)
/* Of one event or note. */
#define DATA_MAX_SIZE (16 << 20)
/* An end chunk has one section, the offset of the first index chunk, in 8 plain bytes. */
#define END_CHUNK_SIZE (sizeof(struct chunk_header) + 3 + 8)

enum records_section {
	SECTION_STATE,
	SECTION_MARKS,
	SECTION_TIMES,
	SECTION_PATH_MISSES,
	SECTION_PATH_LITERALS,
	SECTION_VALUE_MISSES,
	SECTION_VALUE_LITERALS,
	SECTION_COUNT,
};

/* Marks lie between runs. All others are events, under their kind. */
enum mark {
	MARK_TIME = 0,
	MARK_TIME_AND_CPU = 1,
	MARK_FIRST_EVENT = TRACERD_THREAD_START,
};

enum definition {
	DEFINE_THREAD = 1,
	DEFINE_MAPPING = 2,
	DEFINE_BLOCK = 3,
	DEFINE_NOTE = 4,
};

uint64_t chunk_checksum(const void *payload, size_t size);
uint32_t chunk_header_check(const struct chunk_header *header, uint64_t offset);

/* An index entry is a header without its two checks. */
#define INDEX_ENTRY_MAX (10 * VARINT_MAX)
uint8_t *put_index_entry(uint8_t *out, const struct chunk_header *header);
struct chunk_header take_index_entry(struct span *span);

/* A payload's sections, still compressed. Those that the chunk lacks are empty. */
struct stored_section {
	const uint8_t *bytes;
	uint32_t stored_size, size;
};

bool chunk_split(const void *payload, size_t size, struct stored_section out[CHUNK_MAX_SECTIONS]);

struct ZSTD_DCtx_s;
/* out has room for section->size bytes. */
bool section_unpack(struct ZSTD_DCtx_s *zstd, const struct stored_section *section, void *out);
