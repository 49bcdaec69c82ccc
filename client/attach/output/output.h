/* Where the trace goes: a file, stdout, or the thread that prints it as text. */
#pragma once

#include "client/attach/cli/options.h"
#include "client/attach/output/heap_watcher.h"
#include "client/attach/output/recorder.h"
#include "client/attach/output/text.h"

struct output {
	char *path; /* NULL for stdout */
	int fd;
	bool is_regular; /* and opened by us */
	bool is_new, is_begun;
	struct trace_file *file;
	struct room *room;	     /* NULL for text, where it is the printer's */
	uint64_t ceiling;	     /* a small room, as the worker was told it; else UINT64_MAX */
	struct text_printer printer; /* runs only without -o */
	struct heap_watcher watcher; /* and this with --allocations */
	struct flight_recorder recorder;
};

#define NO_OUTPUT ((struct output){.fd = -1, .ceiling = UINT64_MAX, .watcher.fd = -1})

/*
 * Starts from NO_OUTPUT. Makes sure that the output can be written. An old file stays as it is
 * until the first write, and a new one is removed if there is none. program, which may be NULL, is
 * never overwritten. If there is little room, the request's max_size is lowered to that.
 */
bool output_open(struct output *output, struct options *options, const char *program,
		 GError **error);
/* Also after a failure to open. Its memory is the scope's. */
void output_close(struct output *output);

/* Errors name the cause and the remedy. After one, the output takes nothing more. */
bool output_write(struct output *output, const void *bytes, size_t size, GError **error);
/* type is an enum tracerd_note_type. */
bool output_note(struct output *output, uint32_t type, uint64_t id, const void *bytes, size_t size,
		 GError **error);
/* The trace should be stopped. What ends it is still written, and the rest dropped. */
bool output_is_out_of_room(const struct output *output);
/* Completes the trace if it was begun, and closes the output. Being out of room is a failure. */
bool output_finish(struct output *output, GError **error);

uint64_t output_size(const struct output *output);
