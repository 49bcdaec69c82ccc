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

static bool check_records(struct tracerd_reader *reader, const struct chunk *chunk)
{
	const struct chunk_header *header = &chunk->header;

	if (header->thread >= reader->definitions.threads.count ||
	    header->tid != reader->definitions.threads.items[header->thread].tid)
		return context_damaged(&reader->context, chunk->offset, "a thread is not defined");
	while (reader->thread_times.count <= header->thread)
		if (!ARRAY_ADD(&reader->context, reader->thread_times, 0))
			return false;

	uint64_t *time = &reader->thread_times.items[header->thread];

	if (header->first_time < *time || header->first_time < reader->watermark ||
	    header->last_time < header->first_time)
		return context_damaged(&reader->context, chunk->offset, "time goes backwards");
	*time = header->last_time;
	return true;
}

static struct chunk_summary summary_of(const struct chunk_header *header)
{
	return (struct chunk_summary){header->thread,	  header->tid,	     header->instructions,
				      header->first_time, header->last_time, header->last_window};
}

static bool take_records(struct tracerd_reader *reader, struct chunk *chunk)
{
	if (!check_records(reader, chunk))
		return false;

	const struct chunk_summary summary = summary_of(&chunk->header);
	bool is_ours = reader->filter ? reader->filter(reader->filter_context, &summary)
				      : reader->records_chunks++ % reader->shares == reader->share;
	bool wants_layout = reader->definitions.want & TRACERD_WANT_LAYOUT;

	if (!is_ours && !(wants_layout && chunk->header.flags & CHUNK_HAS_LAYOUT))
		return input_skip(&reader->input, chunk);
	return input_payload(&reader->input, chunk) && merge_add(&reader->merge, chunk, !is_ours);
}

static bool finish(struct tracerd_reader *reader)
{
	return input_finish(&reader->input) &&
	       context_fail(&reader->context, TRACERD_END, "no error");
}

static bool take_end(struct tracerd_reader *reader, const struct chunk *chunk, const uint8_t *bytes,
		     size_t size)
{
	if (size != sizeof(reader->index_offset) ||
	    memcmp(bytes, &reader->index_offset, size) != 0 ||
	    XXH64_digest(reader->expected_index) != XXH64_digest(reader->found_index))
		return context_damaged(&reader->context, chunk->offset,
				       "the index does not match the chunks");
	return finish(reader);
}

static bool take_section(struct tracerd_reader *reader, const struct chunk *chunk,
			 const uint8_t *bytes, size_t size)
{
	switch (chunk->header.type) {
	case CHUNK_HEADER:
		reader->header = context_keep_copy(&reader->context, bytes, size);
		return reader->header;
	case CHUNK_DEFINITIONS:
		return definitions_add(&reader->definitions, span_of(bytes, size), chunk->offset);
	case CHUNK_WATERMARK:
		if (chunk->header.first_time > reader->watermark)
			reader->watermark = chunk->header.first_time;
		return true;
	case CHUNK_FOOTER:
		reader->footer = context_keep_copy(&reader->context, bytes, size);
		return reader->footer && (reader->input.indexed || finish(reader));
	case CHUNK_INDEX:
		if (!reader->index_offset)
			reader->index_offset = chunk->offset;
		XXH64_update(reader->found_index, bytes, size);
		return true;
	default:
		return take_end(reader, chunk, bytes, size);
	}
}

static bool take_other(struct tracerd_reader *reader, struct chunk *chunk)
{
	bool is_known = chunk->header.type >= CHUNK_HEADER && chunk->header.type <= CHUNK_END;
	size_t size = 0;

	if (!input_payload(&reader->input, chunk))
		return false;

	uint8_t *bytes = is_known ? input_unpack(&reader->input, chunk, &size) : NULL;
	bool ok = !is_known || (bytes && take_section(reader, chunk, bytes, size));

	context_release(&reader->context, bytes, size + 1);
	input_release(&reader->input, chunk);
	return ok;
}

bool scan_chunk(struct tracerd_reader *reader)
{
	struct chunk chunk;

	if (!input_header(&reader->input, &chunk))
		return false;
	if (!is_in_place(reader, chunk.header.type))
		return context_damaged(&reader->context, chunk.offset, "a chunk is out of place");
	if (chunk.header.type != CHUNK_INDEX && chunk.header.type != CHUNK_END) {
		uint8_t entry[INDEX_ENTRY_MAX];

		XXH64_update(reader->expected_index, entry,
			     put_index_entry(entry, &chunk.header) - entry);
	}
	return chunk.header.type == CHUNK_RECORDS ? take_records(reader, &chunk)
						  : take_other(reader, &chunk);
}

/* The first section of the chunk at *offset, which moves past it. NULL if it is of another type. */
static uint8_t *section_at(struct input *input, uint64_t *offset, unsigned type, size_t *size)
{
	struct chunk chunk;

	if (!input_chunk_at(input, *offset, &chunk))
		return NULL;

	uint8_t *bytes = chunk.header.type == type ? input_unpack(input, &chunk, size) : NULL;

	*offset += sizeof(chunk.header) + chunk.header.size;
	input_release(input, &chunk);
	return bytes;
}

static bool add_index_entries(struct tracerd_reader *reader, struct span span)
{
	while (span_left(&span)) {
		struct chunk_header header = take_index_entry(&span);

		if (span.bad || (header.type == CHUNK_RECORDS &&
				 !ARRAY_ADD(&reader->context, reader->index, summary_of(&header))))
			return false;
	}
	return true;
}

static bool load_index(struct tracerd_reader *reader)
{
	struct input *input = &reader->input;
	struct stat status;
	size_t size = 0;

	if (!input->is_file || fstat(input->fd, &status) < 0 ||
	    (uint64_t)status.st_size < input->start + END_CHUNK_SIZE)
		return false;

	const uint64_t end = status.st_size - input->start - END_CHUNK_SIZE;
	uint64_t offset = end;
	uint8_t *bytes = section_at(input, &offset, CHUNK_END, &size);
	bool ok = bytes && size == sizeof(offset);

	if (ok)
		memcpy(&offset, bytes, size);
	context_release(&reader->context, bytes, size + 1);
	while (ok && offset < end) {
		bytes = section_at(input, &offset, CHUNK_INDEX, &size);
		ok = bytes && add_index_entries(reader, span_of(bytes, size));
		context_release(&reader->context, bytes, size + 1);
	}
	return ok;
}

const struct chunk_summary *reader_index(struct tracerd_reader *reader, size_t *count)
{
	enum tracerd_status status = reader->context.status;

	reader->index.count = 0;
	if (status != TRACERD_OK)
		return NULL;

	bool ok = load_index(reader);

	/* What is wrong with the index is reported when the scan gets there. */
	reader->context.status = status;
	*count = reader->index.count;
	return ok ? reader->index.items : NULL;
}
