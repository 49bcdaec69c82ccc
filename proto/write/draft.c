#include "proto/write/draft.h"

struct draft *draft_new(enum chunk_type type, size_t sections)
{
	struct draft *draft = g_new0(struct draft, 1);

	draft->header.type = type;
	draft->count = sections;
	for (size_t i = 0; i < sections; i++)
		draft->sections[i] = g_byte_array_new();
	return draft;
}

void draft_free(struct draft *draft)
{
	if (!draft)
		return;
	for (size_t i = 0; i < draft->count; i++)
		g_byte_array_unref(draft->sections[i]);
	g_free(draft);
}

size_t draft_size(const struct draft *draft)
{
	size_t size = sizeof(draft->header);

	for (size_t i = 0; i < draft->count; i++)
		size += draft->sections[i]->len;
	return size;
}

static void pack_section(GByteArray *chunk, const struct draft *draft, size_t number,
			 struct compressor *compressor)
{
	const GByteArray *section = draft->sections[number];
	uint8_t *start = bytes_begin(chunk, 2 * VARINT_MAX + section->len);
	uint8_t *stored_size = put_varint(start, section->len);
	uint8_t *bytes = stored_size + (stored_size - start);
	size_t size =
		compressor ? compressor_run(compressor, number, bytes, section->data, section->len)
			   : 0;

	if (!size && section->len)
		memcpy(bytes, section->data, size = section->len);

	uint8_t *end = put_varint(stored_size, size);

	if (end != bytes)
		memmove(end, bytes, size);
	bytes_end(chunk, end + size);
}

GByteArray *draft_pack(struct draft *draft, struct compressor *compressor)
{
	struct chunk_header header = draft->header;
	GByteArray *chunk =
		g_byte_array_sized_new(draft_size(draft) + (1 + 2 * draft->count) * VARINT_MAX);

	g_byte_array_set_size(chunk, sizeof(header));
	bytes_add_varint(chunk, draft->count);
	for (size_t i = 0; i < draft->count; i++)
		pack_section(chunk, draft, i, compressor);
	draft_free(draft);

	header.size = chunk->len - sizeof(header);
	header.checksum = chunk_checksum(chunk->data + sizeof(header), header.size);
	memcpy(chunk->data, &header, sizeof(header));
	return chunk;
}

GByteArray *plain_chunk(enum chunk_type type, const void *bytes, size_t size)
{
	struct draft *draft = draft_new(type, 1);

	g_byte_array_append(draft->sections[0], bytes, size);
	return draft_pack(draft, NULL);
}

void draft_define(struct draft *draft, enum definition type, const void *bytes, size_t size)
{
	bytes_add_varint(draft->sections[0], type);
	bytes_add_varint(draft->sections[0], size);
	g_byte_array_append(draft->sections[0], bytes, size);
}

void draft_define_note(struct draft *draft, uint32_t type, uint64_t id, const void *bytes,
		       size_t size)
{
	g_autoptr(GByteArray) note = g_byte_array_new();

	bytes_add_varint(note, type);
	bytes_add_varint(note, id);
	bytes_add_data(note, bytes, size);
	draft_define(draft, DEFINE_NOTE, note->data, note->len);
}

void draft_add_event(struct draft *draft, uint64_t gap, enum tracerd_kind kind,
		     const uint64_t *fields, size_t field_count, const void *data, size_t data_size)
{
	GByteArray *marks = draft->sections[SECTION_MARKS];
	uint8_t *out = bytes_begin(marks, (3 + field_count) * VARINT_MAX);

	while (field_count && !fields[field_count - 1])
		field_count--;
	out = put_varint(out, gap);
	out = put_varint(out, kind);
	out = put_varint(out, field_count << 1 | (data_size > 0));
	/* Errors and AT_FDCWD are small negative numbers. */
	for (size_t i = 0; i < field_count; i++)
		out = put_wide_varint(out, zigzag(fields[i]));
	bytes_end(marks, out);
	if (data_size)
		bytes_add_data(marks, data, data_size);

	if (is_layout_event(kind))
		draft->header.flags |= CHUNK_HAS_LAYOUT;
	if (kind == TRACERD_THREAD_END)
		draft->header.flags |= CHUNK_ENDS_THREAD;
}

void draft_set_state(struct draft *draft, uint64_t runs, unsigned table_bits, uint32_t cpu,
		     uint64_t window)
{
	GByteArray *state = draft->sections[SECTION_STATE];

	bytes_add_varint(state, runs);
	bytes_add_varint(state, table_bits);
	bytes_add_varint(state, (uint32_t)(cpu + 1));
	bytes_add_varint(state, window);
}
