#include "proto/write/values.h"

#include <string.h>

static unsigned code_of(uint64_t delta, struct recent_misses recent)
{
	if (!delta)
		return 0;
	if (delta == recent.last)
		return MISS_AS_LAST;
	if (delta == recent.second_last)
		return MISS_AS_SECOND_LAST;
	if (delta == 2 * recent.last)
		return MISS_TWICE_LAST;
	return sizeof(delta) - __builtin_clzll(zigzag(delta)) / 8;
}

/* What came just before miss `at`, which may be one past the last. */
static struct recent_misses recent_at(const struct value_encoder *encoder,
				      const struct value_misses *misses, size_t at)
{
	if (!at)
		return encoder->recent;
	return (struct recent_misses){misses->deltas[at - 1],
				      at > 1 ? misses->deltas[at - 2] : encoder->recent.last};
}

static void write_miss(const struct value_encoder *encoder, const struct value_misses *misses,
		       size_t at, struct miss_output *out)
{
	uint64_t gap =
		misses->places[at] + (at ? -(misses->places[at - 1] + UINT64_C(1)) : encoder->hits);
	uint64_t literal = zigzag(misses->deltas[at]);
	unsigned code = code_of(misses->deltas[at], recent_at(encoder, misses, at));

	*out->token++ = MIN(gap, MISS_LONG_GAP) << MISS_CODE_BITS | code;
	if (gap >= MISS_LONG_GAP)
		out->token = put_varint(out->token, gap - MISS_LONG_GAP);
	memcpy(out->literal, &literal, sizeof(literal));
	out->literal += miss_meanings[code].literal_size;
}

static void write_misses(struct value_encoder *encoder, const struct value_misses *misses,
			 bool with_avx2, struct draft *draft)
{
	GByteArray *tokens = draft->sections[SECTION_VALUE_MISSES];
	GByteArray *literals = draft->sections[SECTION_VALUE_LITERALS];
	/* A gap within the slice takes at most two more bytes. */
	struct miss_output out = {
		.token = bytes_begin(tokens, misses->count * 3 + VARINT_MAX),
		.literal = bytes_begin(literals, misses->count * sizeof(uint64_t)),
	};

	for (size_t at = 0; at < misses->count;) {
		write_miss(encoder, misses, at++, &out);
		if (with_avx2 && at >= 2)
			at = values_write_avx2(misses, at, &out);
	}
	bytes_end(tokens, out.token);
	bytes_end(literals, out.literal);
	encoder->recent = recent_at(encoder, misses, misses->count);
	encoder->hits = misses->values - misses->places[misses->count - 1] - 1;
}

void values_encode(struct value_encoder *encoder, const struct value_misses *misses,
		   struct draft *draft)
{
	if (misses->count)
		write_misses(encoder, misses, slice_uses_avx2(), draft);
	else
		encoder->hits += misses->values;
}
