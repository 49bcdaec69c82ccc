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
	values_encode(&encoder->values, &slice->misses, draft);
}

void encoder_clear(struct encoder *encoder)
{
	g_free(encoder->path_guesses);
	g_aligned_free(encoder->value_guesses);
	*encoder = (struct encoder){0};
}
