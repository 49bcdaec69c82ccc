/* A buffered output, compressed as its name says. The first failure sticks until sink_close(). */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define SINK_BUFFER (64 << 10)

struct sink {
	char *at; /* the next free byte of `buffer`. Write there after sink_room(), then move it */
	char *path;
	int fd;
	bool can_patch;
	struct archive *compressor;
	GError *error;
	char buffer[SINK_BUFFER];
};

/* "-" is stdout. */
struct sink *sink_open(const char *path, GError **error);
/* Writes what is left, and frees it. */
bool sink_close(struct sink *sink, GError **error);

void sink_flush(struct sink *sink);
/* Overwrites bytes that were already written. Needs can_patch. */
void sink_patch(struct sink *sink, uint64_t offset, const void *bytes, size_t size);

static inline char *sink_room(struct sink *sink, size_t size)
{
	if (G_UNLIKELY((size_t)(sink->buffer + SINK_BUFFER - sink->at) < size))
		sink_flush(sink);
	return sink->at;
}

static inline void sink_write(struct sink *sink, const void *bytes, size_t size)
{
	memcpy(sink_room(sink, size), bytes, size);
	sink->at += size;
}
