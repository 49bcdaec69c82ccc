#include "proto/read/scan.h"

#include <string.h>
#include <sys/stat.h>

static bool is_in_place(const struct tracerd_reader *reader, unsigned type)
{
	if (!reader->header || type == CHUNK_HEADER)
		return !reader->header && type == CHUNK_HEADER;
	if (type == CHUNK_INDEX || type == CHUNK_END)
		return reader->footer;
	if (type == CHUNK_RECORDS || type == CHUNK_WATERMARK || type == CHUNK_FOOTER)
		return !reader->footer;
	return !reader->index_offset;
}

static void check_records(struct tracerd_reader *reader, const struct chunk *chunk)
{
	const struct chunk_header *header = &chunk->header;

	if (header->thread >= reader->definitions.threads.count ||
	    header->tid != reader->definitions.threads.items[header->thread].tid)
		context_damaged(&reader->context, chunk->offset, "a thread is not defined");
	while (reader->thread_times.count <= header->thread)
		ARRAY_ADD(&reader->context, reader->thread_times, 0);

	uint64_t *time = &reader->thread_times.items[header->thread];

	if (header->first_time < *time || header->first_time < reader->watermark ||
	    header->last_time < header->first_time)
		context_damaged(&reader->context, chunk->offset, "time goes backwards");
	*time = header->last_time;
}

static struct chunk_summary summary_of(const struct chunk_header *header)
{
	return (struct chunk_summary){header->thread,	  header->tid,	     header->instructions,
				      header->first_time, header->last_time, header->last_window};
}

static void take_records(struct tracerd_reader *reader, struct chunk *chunk)
{
	check_records(reader, chunk);

	const struct chunk_summary summary = summary_of(&chunk->header);
	bool is_ours = reader->filter ? reader->filter(reader->filter_context, &summary)
				      : reader->records_chunks++ % reader->shares == reader->share;
	bool wants_layout = reader->definitions.want & TRACERD_WANT_LAYOUT;

	if (is_ours || (wants_layout && chunk->header.flags & CHUNK_HAS_LAYOUT)) {
		input_payload(&reader->input, chunk);
		merge_add(&reader->merge, chunk, !is_ours);
	} else {
		input_skip(&reader->input, chunk);
	}
	reader->context.position += chunk->header.size;
}

static void finish(struct tracerd_reader *reader)
{
	input_finish(&reader->input);

	context_fail(&reader->context, TRACERD_END, "no error");
}

static void take_other(struct tracerd_reader *reader, struct chunk *chunk)
{
	struct context *context = &reader->context;
	bool is_known = chunk->header.type >= CHUNK_HEADER && chunk->header.type <= CHUNK_END;
	size_t size = 0;

	input_payload(&reader->input, chunk);
	context->position += chunk->header.size;
	uint8_t *bytes = is_known ? input_unpack(&reader->input, chunk, &size) : chunk->payload;

	switch (chunk->header.type) {
	case CHUNK_HEADER:
		reader->header = context_keep_copy(context, bytes, size);
		break;
	case CHUNK_DEFINITIONS:
		definitions_add(&reader->definitions, span_of(bytes, size), chunk->offset);
		break;
	case CHUNK_WATERMARK:
		if (chunk->header.first_time > reader->watermark)
			reader->watermark = chunk->header.first_time;
		break;
	case CHUNK_FOOTER:
		reader->footer = context_keep_copy(context, bytes, size);
		if (!reader->input.indexed)
			finish(reader);
		break;
	case CHUNK_INDEX:
		if (!reader->index_offset)
			reader->index_offset = chunk->offset;
		XXH64_update(reader->found_index, bytes, size);
		break;
	case CHUNK_END:
		if (size != sizeof(reader->index_offset) ||
		    memcmp(bytes, &reader->index_offset, size) != 0 ||
		    XXH64_digest(reader->expected_index) != XXH64_digest(reader->found_index))
			context_damaged(context, chunk->offset,
					"the index does not match the chunks");
		finish(reader);
	}
	context_release(context, bytes);
}

void scan_chunk(struct tracerd_reader *reader)
{
	struct chunk chunk = input_header(&reader->input, reader->context.position);

	reader->context.position += sizeof(chunk.header);
	if (!is_in_place(reader, chunk.header.type))
		context_damaged(&reader->context, chunk.offset, "a chunk is out of place");
	if (chunk.header.type != CHUNK_INDEX && chunk.header.type != CHUNK_END) {
		uint8_t entry[INDEX_ENTRY_MAX];

		XXH64_update(reader->expected_index, entry,
			     put_index_entry(entry, &chunk.header) - entry);
	}
	if (chunk.header.type == CHUNK_RECORDS)
		take_records(reader, &chunk);
	else
		take_other(reader, &chunk);
}

static void require(struct input *input, bool is_sound)
{
	if (!is_sound)
		context_fail(input->context, TRACERD_ERROR_DAMAGED, "there is no sound index");
}

/* The first section of the chunk at *offset, which moves past it. */
static uint8_t *section_at(struct input *input, uint64_t *offset, unsigned type, size_t *size)
{
	struct chunk chunk = input_header(input, *offset);

	require(input, chunk.header.type == type);
	input_payload(input, &chunk);
	*offset += sizeof(chunk.header) + chunk.header.size;
	return input_unpack(input, &chunk, size);
}

void scan_index(struct tracerd_reader *reader)
{
	struct input *input = &reader->input;
	struct stat status;
	size_t size;

	require(input, input->is_file && fstat(input->fd, &status) == 0 &&
			       (uint64_t)status.st_size >= input->start + END_CHUNK_SIZE);
	const uint64_t end = status.st_size - input->start - END_CHUNK_SIZE;
	uint64_t offset = end;
	uint8_t *bytes = section_at(input, &offset, CHUNK_END, &size);

	require(input, size == sizeof(offset));
	memcpy(&offset, bytes, size);
	for (reader->index.count = 0; offset < end;) {
		context_release(input->context, bytes);
		bytes = section_at(input, &offset, CHUNK_INDEX, &size);
		for (struct span span = span_of(bytes, size); span_left(&span);) {
			struct chunk_header header = take_index_entry(&span);

			require(input, !span.bad);
			if (header.type == CHUNK_RECORDS)
				ARRAY_ADD(input->context, reader->index, summary_of(&header));
		}
	}
	context_release(input->context, bytes);
}
