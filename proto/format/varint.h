/* Numbers of 7 bits to the byte, and bounded reading of untrusted bytes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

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

/* The same without a loop, for addresses. It needs room for VARINT_MAX bytes. */
static inline uint8_t *put_wide_varint(uint8_t *out, uint64_t value)
{
	if (value < 0x80 || value >> 56)
		return put_varint(out, value);

	unsigned more = (63 - __builtin_clzll(value)) / 7;

	value = (value & 0xfffffff) | (value & 0xfffffff0000000) << 4;
	value = (value & 0x3fff00003fff) | (value & 0xfffc0000fffc000) << 2;
	value = (value & 0x7f007f007f007f) | (value & 0x3f803f803f803f80) << 1;
	value |= UINT64_C(0x8080808080808080) >> (64 - 8 * more);
	memcpy(out, &value, sizeof(value));
	return out + more + 1;
}

/* The same without a branch, for a number of at most 35 bits. */
static inline uint8_t *put_narrow_varint(uint8_t *out, uint64_t value)
{
	unsigned more = (63 - __builtin_clzll(value | 1)) * 37 >> 8; /* divides by 7 */

	value += value & ~UINT64_C(0x7f);
	value += value & ~UINT64_C(0x7fff);
	value += value & ~UINT64_C(0x7fffff);
	value += value & ~UINT64_C(0x7fffffff);
	value |= UINT64_C(0x80808080) >> (32 - 8 * more);
	memcpy(out, &value, sizeof(value));
	return out + more + 1;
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

/* The same without a loop, for addresses. */
static inline uint64_t take_wide_varint(struct span *span)
{
	uint64_t value, ends;

	if (span_left(span) < sizeof(value) || *span->at < 0x80)
		return take_varint(span);
	memcpy(&value, span->at, sizeof(value));
	ends = ~value & UINT64_C(0x8080808080808080);
	if (!ends)
		return take_varint(span);
	span->at += __builtin_ctzll(ends) / 8 + 1;
	value &= ends ^ (ends - 1);
	value = (value & 0x7f007f007f007f) | (value & 0x7f007f007f007f00) >> 1;
	value = (value & 0x3fff00003fff) | (value & 0x3fff00003fff0000) >> 2;
	return (value & 0xfffffff) | (value & 0xfffffff00000000) >> 4;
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
