#include "proto/format/chunk.h"

#include <string.h>
#include <xxhash.h>
#include <zstd.h>

uint64_t chunk_checksum(const void *payload, size_t size)
{
	return XXH64(payload, size, 0);
}

/* Seeded with the offset, so that a chunk that was removed, doubled or moved shows at once. */
uint32_t chunk_header_check(const struct chunk_header *header, uint64_t offset)
{
	return XXH64((const uint8_t *)header + sizeof(header->check),
		     sizeof(*header) - sizeof(header->check), offset);
}

uint8_t *put_index_entry(uint8_t *out, const struct chunk_header *header)
{
	out = put_varint(out, header->type);
	out = put_varint(out, header->flags);
	out = put_varint(out, header->size);
	out = put_varint(out, header->thread);
	out = put_varint(out, header->first_time);
	out = put_varint(out, header->last_time - header->first_time);
	out = put_varint(out, header->tid);
	out = put_varint(out, header->instructions);
	out = put_varint(out, header->lost);
	return put_varint(out, header->last_window);
}

struct chunk_header take_index_entry(struct span *span)
{
	struct chunk_header header = {0};

	header.type = take_at_most(span, UINT16_MAX);
	header.flags = take_at_most(span, UINT16_MAX);
	header.size = take_at_most(span, CHUNK_MAX_SIZE);
	header.thread = take_at_most(span, UINT32_MAX);
	header.first_time = take_varint(span);
	header.last_time = header.first_time + take_varint(span);
	header.tid = take_at_most(span, UINT32_MAX);
	header.instructions = take_at_most(span, UINT32_MAX);
	header.lost = take_varint(span);
	header.last_window = take_varint(span);
	return header;
}

bool chunk_split(const void *payload, size_t size, struct stored_section out[CHUNK_MAX_SECTIONS])
{
	struct span span = span_of(payload, size);
	size_t count = take_at_most(&span, CHUNK_MAX_SECTIONS);
	size_t room = CHUNK_MAX_SIZE;

	memset(out, 0, CHUNK_MAX_SECTIONS * sizeof(*out));
	for (size_t i = 0; i < count; i++) {
		out[i].size = take_at_most(&span, room);
		out[i].stored_size = take_at_most(&span, out[i].size);
		out[i].bytes = take_bytes(&span, out[i].stored_size);
		room -= out[i].size;
	}
	return !span.bad && !span_left(&span);
}

bool section_unpack(ZSTD_DCtx *zstd, const struct stored_section *section, void *out)
{
	if (section->stored_size < section->size)
		return ZSTD_decompressDCtx(zstd, out, section->size, section->bytes,
					   section->stored_size) == section->size;
	if (section->size)
		memcpy(out, section->bytes, section->size);
	return true;
}
