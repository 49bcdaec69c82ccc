#include "proto/file.h"

#include "proto/write/output.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

struct trace_file {
	int fd;
	struct output output;
	bool has_header;
	struct draft *early_notes;
	char *footer;
	GError *error;
};

static bool write_all(void *context, const void *bytes, size_t size, GError **error)
{
	const struct trace_file *file = context;

	for (size_t done = 0; done < size;) {
		ssize_t count = write(file->fd, (const uint8_t *)bytes + done, size - done);
		int cause = errno;

		if (count >= 0) {
			done += count;
		} else if (cause != EINTR) {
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
	file->output.limit = max_size;
	return file;
}

void trace_file_free(struct trace_file *file)
{
	if (!file)
		return;
	output_clear(&file->output);
	draft_free(file->early_notes);
	g_free(file->footer);
	g_clear_error(&file->error);
	g_free(file);
}

static void refuse(struct trace_file *file, const char *message)
{
	g_set_error_literal(&file->error, G_FILE_ERROR, G_FILE_ERROR_INVAL, message);
}

static bool outcome(const struct trace_file *file, GError **error)
{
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

/* The footer is written anew, as its totals change if notes pushed records past the limit. */
static void pass_footer(struct trace_file *file, const uint8_t *payload, size_t size)
{
	struct stored_section sections[CHUNK_MAX_SECTIONS];
	json_t *footer = NULL;

	if (chunk_split(payload, size, sections))
		footer = json_loadb((const char *)sections[0].bytes, sections[0].stored_size, 0,
				    NULL);
	if (!json_is_object(footer))
		refuse(file, "the daemon sent a damaged footer");
	else if (output_footer(&file->output, footer, &file->error))
		file->footer = json_dumps(footer, JSON_COMPACT);
	json_decref(footer);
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
	if (output_parts(&file->output, header, bytes + sizeof(header), &file->error) &&
	    file->early_notes)
		output_chunk(&file->output, draft_pack(g_steal_pointer(&file->early_notes), NULL),
			     &file->error);
}

bool trace_file_write(void *context, const void *bytes, size_t size, GError **error)
{
	struct trace_file *file = context;

	if (file->error)
		return outcome(file, error);
	if (file->output.totals.bytes)
		pass_chunk(file, bytes, size);
	else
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

	if (!file->early_notes)
		file->early_notes = draft_new(CHUNK_DEFINITIONS, 1);
	draft_define_note(file->early_notes, type, id, bytes, size);
	if (file->has_header)
		output_chunk(&file->output, draft_pack(g_steal_pointer(&file->early_notes), NULL),
			     &file->error);
	return outcome(file, error);
}

bool trace_file_finish(struct trace_file *file, GError **error)
{
	if (!file->error && !file->footer)
		refuse(file, "the trace ended before its footer");
	if (!file->error)
		output_index(&file->output, &file->error);
	return outcome(file, error);
}

uint64_t trace_file_size(const struct trace_file *file)
{
	return file->output.totals.bytes;
}

uint64_t trace_file_instructions(const struct trace_file *file)
{
	return file->output.totals.instructions;
}

const char *trace_file_footer(const struct trace_file *file)
{
	return file->footer;
}
