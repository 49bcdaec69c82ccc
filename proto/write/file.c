#include "proto/file.h"

#include "common/cleanup.h"
#include "proto/format/predict.h"
#include "proto/write/output.h"

#include <sys/stat.h>

#define MOST_GIVEN_BACK (UINT64_C(1) << 30)

struct trace_file {
	int fd;
	struct output output;
	bool has_header;
	struct draft *notes;
	json_t *footer;
	GError *error;

	uint64_t max_size;
	uint64_t written; /* with any part of a chunk that failed */
	int write_errno, overflow;
	bool minds_room, is_room_bound, was_writer_full;
};

static bool write_all(void *context, const void *bytes, size_t size, GError **error)
{
	struct trace_file *file = context;

	for (size_t done = 0; done < size;) {
		ssize_t count = write(file->fd, (const uint8_t *)bytes + done, size - done);
		int cause = errno;

		if (count >= 0) {
			done += count;
			file->written += count;
		} else if (cause != EINTR) {
			file->write_errno = cause;
			g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(cause),
				    "cannot write the trace: %s", g_strerror(cause));
			return false;
		}
	}
	return true;
}

struct trace_file *trace_file_new(int fd, uint64_t max_size)
{
	struct trace_file *file = g_new0(struct trace_file, 1);

	file->fd = fd;
	output_init(&file->output, write_all, file, true);
	file->output.limit = file->max_size = max_size;
	return file;
}

void trace_file_free(struct trace_file *file)
{
	if (!file)
		return;
	output_clear(&file->output);
	draft_free(file->notes);
	json_decref(file->footer);
	g_clear_error(&file->error);
	g_free(file);
}

static void refuse(struct trace_file *file, const char *message)
{
	g_set_error_literal(&file->error, G_FILE_ERROR, G_FILE_ERROR_INVAL, message);
}

void trace_file_set_room(struct trace_file *file, uint64_t bytes)
{
	uint64_t limit = 0;

	if (file->output.dropped || file->footer)
		return;
	file->minds_room = true;
	file->is_room_bound = g_uint64_checked_add(&limit, file->output.totals.bytes, bytes) &&
			      (!file->max_size || limit < file->max_size);
	file->output.limit = file->is_room_bound ? MAX(limit, 1) : file->max_size;
}

bool trace_file_is_out_of_room(const struct trace_file *file)
{
	return file->is_room_bound && (file->output.dropped || file->was_writer_full);
}

int trace_file_overflow(const struct trace_file *file)
{
	return file->overflow;
}

/* Returns whether it has mended a failure. The quotas of network file systems give no warning. */
static bool give_back(struct trace_file *file)
{
	int cause = file->write_errno;
	struct stat status;

	if ((cause != ENOSPC && cause != EDQUOT) || !file->minds_room || file->overflow ||
	    !file->output.index->len || fstat(file->fd, &status) < 0 || !S_ISREG(status.st_mode) ||
	    (uint64_t)status.st_size != file->written)
		return false;
	file->write_errno = 0;
	output_rewind(&file->output, file->written - MIN(file->written / 2, MOST_GIVEN_BACK));
	file->written = file->output.totals.bytes;
	if (ftruncate(file->fd, (off_t)file->written) < 0 || lseek(file->fd, 0, SEEK_END) < 0)
		return false;
	file->overflow = cause;
	file->is_room_bound = true;
	g_clear_error(&file->error);
	return true;
}

static bool outcome(struct trace_file *file, GError **error)
{
	if (file->error && !file->footer)
		give_back(file);
	if (file->error)
		g_propagate_error(error, g_error_copy(file->error));
	return !file->error;
}

static void pass_preamble(struct trace_file *file, const void *bytes, size_t size)
{
	const struct preamble expected = {.magic = TRACE_MAGIC, .version = TRACE_VERSION};

	if (size != sizeof(expected) || memcmp(bytes, &expected, size) != 0)
		refuse(file, "the daemon writes another version of the trace format; upgrade both");
	else
		output_preamble(&file->output, &file->error);
}

static bool write_footer(struct trace_file *file)
{
	if (trace_file_is_out_of_room(file) && !json_object_get(file->footer, "error"))
		json_object_set_new(file->footer, "end", json_string("disk"));
	return output_footer(&file->output, file->footer, &file->error);
}

/* The footer is written anew, as its totals change if notes pushed records past the limit. */
static void pass_footer(struct trace_file *file, const uint8_t *payload, size_t size)
{
	struct stored_section sections[CHUNK_MAX_SECTIONS];

	if (chunk_split(payload, size, sections))
		file->footer = json_loadb((const char *)sections[0].bytes, sections[0].stored_size,
					  0, NULL);
	file->was_writer_full = json_is_true(json_object_get(file->footer, "full"));
	if (!json_is_object(file->footer))
		refuse(file, "the daemon sent a damaged footer");
	else if (!write_footer(file) && give_back(file))
		write_footer(file);
}

/* Notes wait until the header is out. */
static void write_notes(struct trace_file *file)
{
	if (file->has_header && file->notes)
		output_chunk(&file->output, draft_pack(g_steal_pointer(&file->notes), NULL),
			     &file->error);
}

static void pass_chunk(struct trace_file *file, const uint8_t *bytes, size_t size)
{
	struct chunk_header header = {0};

	memcpy(&header, bytes, MIN(size, sizeof(header)));
	if (size != sizeof(header) + header.size || file->footer ||
	    file->has_header == (header.type == CHUNK_HEADER)) {
		refuse(file, "the daemon sent a damaged or misplaced chunk");
		return;
	}
	if (header.type == CHUNK_FOOTER) {
		pass_footer(file, bytes + sizeof(header), header.size);
		return;
	}
	file->has_header = true;
	if (output_parts(&file->output, header, bytes + sizeof(header), &file->error))
		write_notes(file);
}

bool trace_file_write(void *context, const void *bytes, size_t size, GError **error)
{
	struct trace_file *file = context;

	if (!file->error && file->output.totals.bytes)
		pass_chunk(file, bytes, size);
	else if (!file->error)
		pass_preamble(file, bytes, size);
	return outcome(file, error);
}

bool trace_file_note(struct trace_file *file, uint32_t type, uint64_t id, const void *bytes,
		     size_t size, GError **error)
{
	if (!file->error && size > DATA_MAX_SIZE)
		refuse(file, "a note is too large for the trace");
	if (file->error)
		return outcome(file, error);

	if (!file->notes)
		file->notes = draft_new(CHUNK_DEFINITIONS, 1);
	draft_define_note(file->notes, type, id, bytes, size);
	write_notes(file);
	return outcome(file, error);
}

struct trace_piece trace_piece_of(const struct trace_file *file, const void *bytes, size_t size)
{
	struct chunk_header header = {0};

	if (file->has_header)
		memcpy(&header, bytes, MIN(size, sizeof(header)));
	return (struct trace_piece){header.type == CHUNK_RECORDS     ? PIECE_RECORDS
				    : header.type == CHUNK_WATERMARK ? PIECE_WATERMARK
				    : header.type == CHUNK_FOOTER    ? PIECE_FOOTER
								     : PIECE_LASTING,
				    header.first_time, header.last_time};
}

bool trace_file_events(struct trace_file *file, const struct past_event *const *events,
		       size_t count, GError **error)
{
	if (file->error)
		return outcome(file, error);

	struct draft *draft = draft_new(CHUNK_RECORDS, SECTION_TIMES + 1);
	struct chunk_header *header = &draft->header;

	header->thread = events[0]->thread;
	header->tid = events[0]->tid;
	header->first_time = header->last_time = events[0]->time;
	header->last_window = events[0]->window;
	draft_set_state(draft, 0, TABLE_MIN_BITS, UINT32_MAX, header->last_window);
	for (size_t i = 0; i < count; i++) {
		const struct past_event *event = events[i];

		if (event->time > header->last_time) {
			bytes_add_varint(draft->sections[SECTION_MARKS], 0);
			bytes_add_varint(draft->sections[SECTION_MARKS], MARK_TIME);
			bytes_add_varint(draft->sections[SECTION_TIMES],
					 event->time - header->last_time);
			header->last_time = event->time;
		}
		draft_add_event(draft, 0, event->kind, event->fields, event->field_count,
				event->fields + event->field_count, event->data_size);
		if (event->kind == TRACERD_WINDOW_START)
			header->last_window = event->field_count ? event->fields[0] : 0;
		if (event->kind == TRACERD_LOSS && event->field_count > 1)
			header->lost += event->fields[1];
	}
	output_chunk(&file->output, draft_pack(draft, NULL), &file->error);
	return outcome(file, error);
}

bool trace_file_finish(struct trace_file *file, GError **error)
{
	if (!file->error && !file->footer)
		refuse(file, "the trace ended before its footer");
	if (!file->error && !output_index(&file->output, &file->error) && give_back(file) &&
	    write_footer(file))
		output_index(&file->output, &file->error);
	return outcome(file, error);
}

uint64_t trace_file_size(const struct trace_file *file)
{
	return file->output.totals.bytes;
}
