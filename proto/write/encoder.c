#include "proto/write/encoder.h"

/* A miss and a literal take at most five bytes each. */
#define MAX_PATH_BYTES 5

static void encode_paths(struct encoder *encoder, const struct slice *slice, struct draft *draft)
{
	GByteArray *tokens = draft->sections[SECTION_PATH_MISSES];
	GByteArray *literals = draft->sections[SECTION_PATH_LITERALS];
	const uint32_t *run = slice->paths, *end = run + slice->runs, *after_miss = run;
	uint8_t *token = bytes_begin(tokens, slice->runs * MAX_PATH_BYTES);
	uint8_t *literal = bytes_begin(literals, slice->runs * MAX_PATH_BYTES);
	path_guess *guesses = encoder->path_guesses;
	uint64_t history = encoder->history, earlier_hits = encoder->path_hits;
	const unsigned bits = encoder->table_bits;

	for (; run < end; run++) {
		path_guess *guess = &guesses[history_index(history, bits)];
		uint64_t path = *run;

		history = history_add(history, path);
		if (G_LIKELY((uint32_t)*guess == path))
			continue;

		bool spelled = path != *guess >> 32;
		uint64_t before = run > slice->paths ? run[-1] : encoder->last_path;

		*guess = *guess << 32 | path;
		token = put_varint(token, (earlier_hits + (run - after_miss)) << 1 | spelled);
		if (spelled)
			literal = put_varint(literal, zigzag(path - before));
		earlier_hits = 0;
		after_miss = run + 1;
	}
	bytes_end(tokens, token);
	bytes_end(literals, literal);
	encoder->history = history;
	encoder->path_hits = earlier_hits + (end - after_miss);
	encoder->last_path = end[-1];
}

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
static struct recent_misses recent_at(const struct encoder *encoder,
				      const struct value_misses *misses, size_t at)
{
	if (!at)
		return encoder->recent;
	return (struct recent_misses){misses->deltas[at - 1],
				      at > 1 ? misses->deltas[at - 2] : encoder->recent.last};
}

static void write_miss(const struct encoder *encoder, const struct value_misses *misses, size_t at,
		       struct miss_output *out)
{
	uint64_t gap = misses->places[at] +
		       (at ? -(misses->places[at - 1] + UINT64_C(1)) : encoder->value_hits);
	uint64_t literal = zigzag(misses->deltas[at]);
	unsigned code = code_of(misses->deltas[at], recent_at(encoder, misses, at));

	*out->token++ = MIN(gap, MISS_LONG_GAP) << MISS_CODE_BITS | code;
	if (gap >= MISS_LONG_GAP)
		out->token = put_varint(out->token, gap - MISS_LONG_GAP);
	memcpy(out->literal, &literal, sizeof(literal));
	out->literal += miss_meanings[code].literal_size;
}

static void encode_values(struct encoder *encoder, const struct value_misses *misses,
			  struct draft *draft)
{
	const bool with_avx2 = slice_uses_avx2();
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
	encoder->value_hits = misses->values - misses->places[misses->count - 1] - 1;
}

void encoder_start_slice(struct encoder *encoder, struct slice *slice, const uint64_t *words)
{
	if (!encoder->path_guesses) {
		encoder->path_guesses = g_new0(path_guess, 1 << encoder->table_bits);
		encoder->value_guesses = g_aligned_alloc0(1, value_table_size(encoder->table_bits),
							  sizeof(struct value_row));
	}
	slice_start(slice, words, encoder->value_guesses, encoder->table_bits);
}

void encoder_add(struct encoder *encoder, const struct slice *slice, struct draft *draft)
{
	encode_paths(encoder, slice, draft);
	if (slice->misses.count)
		encode_values(encoder, &slice->misses, draft);
	else
		encoder->value_hits += slice->misses.values;
}

void encoder_clear(struct encoder *encoder)
{
	g_free(encoder->path_guesses);
	g_aligned_free(encoder->value_guesses);
}
