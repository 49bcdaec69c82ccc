/*
 * Whether a guess is right is just what the CPU cannot predict either. So each loop over all runs
 * or values lists its misses without a branch, and a second loop writes out only those.
 */
#include "proto/write/encoder.h"

#include <string.h>

struct path_miss {
	uint32_t run;
	uint32_t second_guess;
};

static size_t guess_paths(struct encoder *encoder, const struct slice *slice,
			  struct path_miss *misses)
{
	path_guess *guesses = encoder->path_guesses;
	uint64_t history = encoder->history;
	const unsigned bits = encoder->table_bits;
	const size_t runs = slice->run_count;
	size_t count = 0;

	for (size_t i = 0; i < runs; i++) {
		uint32_t path = slice->paths[i];
		path_guess *guess = &guesses[history_index(history, bits)];
		path_guess old = *guess;
		uint64_t missed = (uint32_t)old != path;

		*guess = old ^ ((old ^ (old << 32 | path)) & -missed);
		misses[count] = (struct path_miss){.run = i, .second_guess = old >> 32};
		count += missed;
		history = history_add(history, path);
	}
	encoder->history = history;
	return count;
}

static void encode_paths(struct encoder *encoder, const struct slice *slice, struct draft *draft)
{
	struct path_miss misses[SLICE_WORDS];
	size_t count = guess_paths(encoder, slice, misses);
	uint64_t expected = -encoder->path_hits;

	if (count) {
		GByteArray *tokens = draft->sections[SECTION_PATH_MISSES];
		GByteArray *literals = draft->sections[SECTION_PATH_LITERALS];
		uint8_t *token = bytes_begin(tokens, count * VARINT_MAX);
		uint8_t *literal = bytes_begin(literals, count * VARINT_MAX);

		for (size_t i = 0; i < count; i++) {
			size_t run = misses[i].run;
			uint64_t path = slice->paths[run];
			uint64_t before = run ? slice->paths[run - 1] : encoder->last_path;
			bool spelled = path != misses[i].second_guess;

			token = put_varint(token, (run - expected) << 1 | spelled);
			if (spelled)
				literal = put_varint(literal, zigzag(path - before));
			expected = run + 1;
		}
		bytes_end(tokens, token);
		bytes_end(literals, literal);
	}
	encoder->path_hits = slice->run_count - expected;
	encoder->last_path = slice->paths[slice->run_count - 1];
}

struct value_misses {
	uint64_t residuals[SLICE_WORDS + BLOCK_MAX_VALUES];
	uint16_t places[SLICE_WORDS + BLOCK_MAX_VALUES];
};

static size_t guess_values(struct encoder *encoder, const struct slice *slice,
			   struct value_misses *misses)
{
	struct value_guess *guesses = encoder->value_guesses;
	const volatile uint64_t *words = slice->words;
	const size_t values = slice->value_count;
	size_t count = 0;

	for (size_t i = 0; i < values; i++) {
		struct value_guess *guess = &guesses[slice->values[i].slot];
		uint64_t value = words[slice->values[i].word];
		uint64_t stride = value - guess->last;
		uint64_t residual = stride - guess->stride;

		guess->last = value;
		guess->stride = stride;
		misses->residuals[count] = residual;
		misses->places[count] = i;
		count += residual != 0;
	}
	return count;
}

static void encode_values(struct encoder *encoder, const struct slice *slice, struct draft *draft)
{
	struct value_misses misses;
	size_t count = guess_values(encoder, slice, &misses);
	uint64_t expected = -encoder->value_hits;

	if (count) {
		GByteArray *tokens = draft->sections[SECTION_VALUE_MISSES];
		GByteArray *residuals = draft->sections[SECTION_RESIDUALS];
		uint8_t *token = bytes_begin(tokens, count * 3 + VARINT_MAX);
		uint8_t *out = bytes_begin(residuals, count * sizeof(uint64_t));

		for (size_t i = 0; i < count; i++) {
			uint64_t residual = zigzag(misses.residuals[i]);
			uint64_t gap = misses.places[i] - expected;
			unsigned last_byte = (63 ^ __builtin_clzll(residual)) >> 3;

			*token++ = MIN(gap, MISS_LONG_GAP) << MISS_SIZE_BITS | last_byte;
			if (G_UNLIKELY(gap >= MISS_LONG_GAP))
				token = put_varint(token, gap - MISS_LONG_GAP);
			memcpy(out, &residual, sizeof(residual));
			out += last_byte + 1;
			expected = misses.places[i] + 1;
		}
		bytes_end(tokens, token);
		bytes_end(residuals, out);
	}
	encoder->value_hits = slice->value_count - expected;
}

void encoder_add(struct encoder *encoder, const struct slice *slice, struct draft *draft)
{
	if (!encoder->path_guesses) {
		encoder->path_guesses = g_new0(path_guess, 1 << encoder->table_bits);
		encoder->value_guesses =
			g_new0(struct value_guess, value_table_length(encoder->table_bits));
	}
	encode_paths(encoder, slice, draft);
	encode_values(encoder, slice, draft);
}

void encoder_clear(struct encoder *encoder)
{
	g_free(encoder->path_guesses);
	g_free(encoder->value_guesses);
	*encoder = (struct encoder){0};
}
