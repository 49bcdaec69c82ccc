/* Where the trace goes: a file, stdout, or the thread that prints it as text. */
#pragma once

#include "client/attach/cli/options.h"

struct output;

/*
 * Makes sure that the output can be written. An old file stays as it is until the first write, and
 * a new one is removed if there is none. program, which may be NULL, is never overwritten.
 * If there is little room, the request's max_size is lowered to that.
 */
struct output *output_open(struct options *options, const char *program, GError **error);
void output_free(struct output *output);

/* Errors name the cause and the remedy. After one, the output takes nothing more. */
bool output_write(struct output *output, const void *bytes, size_t size, GError **error);
/* type is an enum tracerd_note_type. */
bool output_note(struct output *output, uint32_t type, uint64_t id, const void *bytes, size_t size,
		 GError **error);
/* The trace should be stopped. What ends it is still written, and the rest dropped. */
bool output_is_out_of_room(const struct output *output);
/* Completes the trace if it was begun, and closes the output. Being out of room is a failure. */
bool output_finish(struct output *output, GError **error);

/* From any thread: text that is still to be printed is dropped. A binary trace is not affected. */
void output_hurry(struct output *output);

/* NULL without --allocations. */
struct heap_watcher *output_watcher(const struct output *output);
/* NULL for stdout. */
const char *output_path(const struct output *output);
uint64_t output_size(const struct output *output);
