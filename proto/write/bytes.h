/* Appending to a GByteArray through a plain pointer. */
#pragma once

#include "proto/format/varint.h"

#include <glib.h>

/* Makes room for at most `size` more bytes, and returns where they go. */
static inline uint8_t *bytes_begin(GByteArray *bytes, size_t size)
{
	size_t length = bytes->len;

	g_byte_array_set_size(bytes, length + size);
	return bytes->data + length;
}

static inline void bytes_end(GByteArray *bytes, const uint8_t *end)
{
	bytes->len = end - bytes->data;
}

static inline void bytes_reserve(GByteArray *bytes, size_t size)
{
	if (size)
		bytes_end(bytes, bytes_begin(bytes, size));
}

static inline void bytes_add_varint(GByteArray *bytes, uint64_t value)
{
	bytes_end(bytes, put_varint(bytes_begin(bytes, VARINT_MAX), value));
}

/* The counterpart of take_data(). */
static inline void bytes_add_data(GByteArray *bytes, const void *data, size_t size)
{
	bytes_add_varint(bytes, size);
	g_byte_array_append(bytes, data, size);
	bytes_add_varint(bytes, 0);
}
