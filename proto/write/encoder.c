#include "proto/write/encoder.h"

#include "proto/write/avx2.h"

/* A miss and a literal take at most five bytes each. */
#define MAX_PATH_BYTES 5

static inline __attribute__((always_inline)) void
encode_paths(struct encoder *encoder, const struct slice *slice, struct draft *draft)
{
	GByteArray *tokens = draft->sections[SECTION_PATH_MISSES];
	GByteArray *literals = draft->sections[SECTION_PATH_LITERALS];
	const uint64_t *run = slice->paths, *end = run + slice->runs, *after_miss = run;
	uint8_t *token = bytes_begin(tokens, slice->runs * MAX_PATH_BYTES);
	uint8_t *literal = bytes_begin(literals, slice->runs * MAX_PATH_BYTES + VARINT_MAX);
	path_guess *guesses = encoder->path_guesses;
	uint64_t history = encoder->history, earlier_hits = encoder->path_hits;
	const unsigned bits = encoder->table_bits;

	for (; run < end; run++) {
		path_guess *guess = &guesses[history_index(history, bits)];
		uint64_t path = path_id(*run);

		history = history_add(history, path);
		if (G_LIKELY((uint32_t)*guess == path))
			continue;

		bool spelled = path != *guess >> 32;
		uint64_t before = run > slice->paths ? path_id(run[-1]) : encoder->last_path;

		*guess = *guess << 32 | path;
		token = put_varint(token, (earlier_hits + (run - after_miss)) << 1 | spelled);
		literal += (put_narrow_varint(literal, zigzag(path - before)) - literal) * spelled;
		earlier_hits = 0;
		after_miss = run + 1;
	}
	bytes_end(tokens, token);
	bytes_end(literals, literal);
	encoder->history = history;
	encoder->path_hits = earlier_hits + (end - after_miss);
	encoder->last_path = path_id(end[-1]);
}

/* Its shifts are cheaper. */
static AVX2 void encode_paths_avx2(struct encoder *encoder, const struct slice *slice,
				   struct draft *draft)
{
	encode_paths(encoder, slice, draft);
}

static unsigned code_of(const uint64_t *delta)
{
	if (!*delta)
		return 0;
	if (*delta == delta[-1])
		return MISS_AS_LAST;
	if (*delta == delta[-2])
		return MISS_AS_SECOND_LAST;
	if (*delta == 2 * delta[-1])
		return MISS_TWICE_LAST;
	return sizeof(*delta) - __builtin_clzll(zigzag(*delta)) / 8;
}

static void values_write(const struct value_misses *misses, uint64_t earlier_hits,
			 struct miss_output *out)
{
	for (size_t at = 0; at < misses->count; at++) {
		const uint64_t *delta = &misses->deltas[FIRST_MISS + at];
		uint64_t gap = miss_gap(misses, at, earlier_hits), literal = zigzag(*delta);
		unsigned code = code_of(delta);

		*out->token++ = MIN(gap, MISS_LONG_GAP) << MISS_CODE_BITS | code;
		if (gap >= MISS_LONG_GAP)
			out->token = put_varint(out->token, gap - MISS_LONG_GAP);
		memcpy(out->literal, &literal, sizeof(literal));
		out->literal += miss_meanings[code].literal_size;
	}
}

static void encode_values(struct encoder *encoder, struct value_misses *misses, struct draft *draft)
{
	GByteArray *tokens = draft->sections[SECTION_VALUE_MISSES];
	GByteArray *literals = draft->sections[SECTION_VALUE_LITERALS];
	/* A gap within the slice takes at most two more bytes. */
	struct miss_output out = {
		.token = bytes_begin(tokens, misses->count * 3 + VARINT_MAX + MISS_GROUP),
		.literal = bytes_begin(literals, misses->count * sizeof(uint64_t) + MISS_GROUP),
	};
	size_t last = FIRST_MISS + misses->count - 1;

	misses->deltas[FIRST_MISS - 1] = encoder->recent.last;
	misses->deltas[FIRST_MISS - 2] = encoder->recent.second_last;
	misses->places[FIRST_MISS - 1] = -1 - MIN(encoder->value_hits, MISS_LONG_GAP);
	(slice_uses_avx2() ? values_write_avx2 : values_write)(misses, encoder->value_hits, &out);
	bytes_end(tokens, out.token);
	bytes_end(literals, out.literal);
	encoder->recent = (struct recent_misses){misses->deltas[last], misses->deltas[last - 1]};
	encoder->value_hits = misses->values - misses->places[last] - 1;
}

void encoder_start_slice(struct encoder *encoder, struct slice *slice, const uint64_t *words)
{
	if (!encoder->path_guesses) {
		encoder->path_guesses = g_new0(path_guess, 1 << encoder->table_bits);
		encoder->value_guesses = g_aligned_alloc0(1, value_table_size(encoder->table_bits),
							  sizeof(struct writer_row));
	}
	slice_start(slice, words, encoder->value_guesses, encoder->table_bits);
}

void encoder_add(struct encoder *encoder, struct slice *slice, struct draft *draft)
{
	if (slice_uses_avx2())
		encode_paths_avx2(encoder, slice, draft);
	else
		encode_paths(encoder, slice, draft);
	if (slice->misses.count)
		encode_values(encoder, &slice->misses, draft);
	else
		encoder->value_hits += slice->misses.values;
}

/* Whether the path is guessed to follow itself for ever. */
static bool is_path_settled(const struct encoder *encoder, uint32_t path)
{
	return encoder->path_guesses && encoder->last_path == path &&
	       history_add(encoder->history, path) == encoder->history &&
	       (uint32_t)encoder->path_guesses[history_index(encoder->history,
							     encoder->table_bits)] == path;
}

bool encoder_repeat(struct encoder *encoder, uint64_t entry, const uint64_t *values,
		    const uint64_t *strides, uint64_t times)
{
	if (entry & PATH_UNUSUAL || !is_path_settled(encoder, path_id(entry)))
		return false;

	struct writer_row *rows =
		&encoder->value_guesses[path_row(entry) & row_mask(encoder->table_bits)];

	for (size_t i = 0; i < run_values(entry); i++) {
		const struct writer_row *row = &rows[i / ROW_VALUES];
		int32_t stride = row->steps[i % ROW_VALUES].stride;

		if (row->last[i % ROW_VALUES] != values[i] ||
		    (uint64_t)(int64_t)stride != strides[i] ||
		    row->steps[i % ROW_VALUES].last_delta != stride)
			return false;
	}
	for (size_t i = 0; i < run_values(entry); i++)
		rows[i / ROW_VALUES].last[i % ROW_VALUES] += times * strides[i];
	encoder->path_hits += times;
	encoder->value_hits += times * run_values(entry);
	return true;
}

void encoder_clear(struct encoder *encoder)
{
	g_free(encoder->path_guesses);
	g_aligned_free(encoder->value_guesses);
}
