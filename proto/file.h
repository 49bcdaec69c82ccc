/*
 * The client's side of a trace: it passes on what a writer's sink produced, adds notes of its own,
 * and ends with the seek index. One caller at a time. After a failure the output is a cut trace,
 * and later calls fail in the same way.
 */
#pragma once

#include "proto/tracerd.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct trace_file;

/*
 * Writes to fd, a file or a blocking pipe, which it leaves open. Nothing is buffered. max_size is
 * the limit that the writer was given, or 0; it then holds with the notes counted in.
 * Errors are in the G_FILE_ERROR domain: a closed pipe is G_FILE_ERROR_PIPE.
 */
struct trace_file *trace_file_new(int fd, uint64_t max_size);
void trace_file_free(struct trace_file *file);

/* Takes what one call of the sink was given. Its type is writer_sink. */
bool trace_file_write(void *file, const void *bytes, size_t size, GError **error);
/* type is an enum tracerd_note_type. A note that comes before the header is held until then. */
bool trace_file_note(struct trace_file *file, uint32_t type, uint64_t id, const void *bytes,
		     size_t size, GError **error);
/* What a writer's sink was given. */
struct trace_piece {
	enum {
		PIECE_LASTING,
		PIECE_RECORDS,
		PIECE_WATERMARK,
		PIECE_FOOTER
	} kind;
	uint64_t first_time, last_time;
};

struct trace_piece trace_piece_of(const struct trace_file *file, const void *bytes, size_t size);

struct past_event {
	uint64_t time, window;
	uint32_t thread, tid;
	enum tracerd_kind kind;
	uint32_t field_count, data_size;
	uint64_t fields[]; /* and then the data */
};

/* Writes a chunk with only these, which are one thread's, in order, and in place of its records. */
bool trace_file_events(struct trace_file *file, const struct past_event *const *events,
		       size_t count, GError **error);

/* Writes the index. Fails, and leaves a cut trace, if the footer has not come. */
bool trace_file_finish(struct trace_file *file, GError **error);

/*
 * At most this many more bytes may be written, the trace's end included. Once that drops a chunk,
 * here or in the writer, the trace is out of room: still whole, and its footer's `end` is "disk".
 *
 * After the first call, a disk or quota that fills all the same has that effect too, provided that
 * the file holds nothing but the trace: it gives back its newer half, or 1 GiB if that is less.
 */
void trace_file_set_room(struct trace_file *file, uint64_t bytes);
bool trace_file_is_out_of_room(const struct trace_file *file);
/* The errno for which a part was given back, or 0. */
int trace_file_overflow(const struct trace_file *file);

uint64_t trace_file_size(const struct trace_file *file);

typedef struct trace_file trace_file_t;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(trace_file_t, trace_file_free)
