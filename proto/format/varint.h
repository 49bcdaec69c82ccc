/* Numbers of 7 bits to the byte, and bounded reading of untrusted bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define VARINT_MAX 10

static inline uint64_t zigzag(uint64_t value)
{
	return value << 1 ^ (uint64_t)((int64_t)value >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
	return value >> 1 ^ -(value & 1);
}

/* Returns the end of what it wrote. */
static inline uint8_t *put_varint(uint8_t *out, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*out++ = value | 0x80;
	*out++ = value;
	return out;
}

/* Taking more than there is gives zeros and sets `bad`, so that one check can follow many takes. */
struct span {
	const uint8_t *at, *end;
	bool bad;
};

static inline struct span span_of(const void *bytes, size_t size)
{
	return (struct span){.at = bytes, .end = (const uint8_t *)bytes + size};
}

static inline size_t span_left(const struct span *span)
{
	return span->end - span->at;
}

static inline uint8_t take_byte(struct span *span)
{
	if (span->at < span->end)
		return *span->at++;
	span->bad = true;
	return 0;
}

static inline uint64_t take_varint(struct span *span)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		uint8_t byte = take_byte(span);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	span->bad = true;
	return 0;
}

static inline uint64_t take_at_most(struct span *span, uint64_t limit)
{
	uint64_t value = take_varint(span);

	if (value <= limit)
		return value;
	span->bad = true;
	return 0;
}

/* NULL if there are fewer. */
static inline const uint8_t *take_bytes(struct span *span, uint64_t size)
{
	if (size > span_left(span)) {
		span->bad = true;
		return NULL;
	}
	span->at += size;
	return span->at - size;
}

/* A size, that many bytes, and a zero. */
static inline const uint8_t *take_data(struct span *span, size_t *size)
{
	*size = take_varint(span);

	const uint8_t *bytes = take_bytes(span, *size);

	if (take_byte(span))
		span->bad = true;
	return span->bad ? NULL : bytes;
}
