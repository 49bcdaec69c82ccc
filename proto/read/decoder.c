#include "proto/read/decoder.h"

#include <string.h>

#define CACHE_LINE 64
/* So many parts of a run are listed without a branch. */
#define USUAL_PARTS 2

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

static size_t table_memory(unsigned bits, bool with_values)
{
	return (sizeof(path_guess) << bits) + (with_values ? value_table_size(bits) : 0);
}

/* There is always a row more, also for a step that has no base and still loads a value. */
static size_t value_capacity(uint64_t runs, bool with_values)
{
	return ROW_VALUES +
	       (with_values ? smaller(runs * BLOCK_MAX_VALUES, GROUP_VALUES + BLOCK_MAX_VALUES)
			    : 0);
}

size_t decoder_memory(uint64_t runs, unsigned table_bits, bool with_values)
{
	return CACHE_LINE + table_memory(table_bits, with_values) +
	       value_capacity(runs, with_values) * sizeof(uint64_t) +
	       smaller(runs, GROUP_RUNS) * sizeof(uint32_t);
}

static inline void next_path_miss(struct decoder *decoder)
{
	uint64_t token = span_left(&decoder->path_misses)
				 ? take_at_most(&decoder->path_misses, MAX_GAP)
				 : NO_MORE_MISSES << 1;

	decoder->path_hits = token >> 1;
	decoder->spelled = token & 1;
}

void decoder_start(struct decoder *decoder, void *memory, bool with_values)
{
	size_t tables = table_memory(decoder->table_bits, with_values);
	size_t values = value_capacity(decoder->runs_left, with_values);

	memory = (char *)memory + -(uintptr_t)memory % CACHE_LINE;
	memset(memory, 0, tables + values * sizeof(uint64_t));
	decoder->path_guesses = memory;
	decoder->values = (uint64_t *)memory + tables / sizeof(uint64_t);
	decoder->paths = (uint32_t *)(decoder->values + values);
	next_path_miss(decoder);
	if (with_values) {
		decoder->value.rows =
			(struct value_row *)(decoder->path_guesses + (1 << decoder->table_bits));
		value_decoder_start(&decoder->value);
	}
}

/* May write beyond the end that it returns. */
static inline struct row_part *list_parts(struct row_part *out, unsigned row, unsigned values)
{
	size_t i = 0;

	for (; i < USUAL_PARTS; i++)
		out[i] = (struct row_part){row + i, values - i * ROW_VALUES};
	for (; __builtin_expect(i < rows_of(values), false); i++)
		out[i] = (struct row_part){row + i, values - i * ROW_VALUES};
	return out + rows_of(values);
}

static inline uint32_t take_missed_path(struct decoder *decoder, path_guess *guess, uint32_t last)
{
	uint32_t path = decoder->spelled ? last + unzigzag(take_varint(&decoder->path_literals))
					 : *guess >> 32;

	*guess = *guess << 32 | path;
	next_path_miss(decoder);
	return path;
}

/*
 * Decodes as many runs as have room for their values, and lists the rows of those. Each guess has
 * to wait for the one before, so the rest of the loop costs next to nothing.
 */
static bool decode_paths(struct decoder *decoder, const struct definitions *definitions,
			 struct row_part *parts, size_t *value_count)
{
	const struct path *known = definitions->paths.items;
	const size_t known_count = definitions->paths.count;
	const size_t most = smaller(decoder->runs_left, GROUP_RUNS);
	const unsigned bits = decoder->table_bits;
	const uint16_t mask = row_mask(bits);
	path_guess *guesses = decoder->path_guesses;
	uint64_t history = decoder->history, hits = decoder->path_hits;
	uint64_t instructions = 0, lost = 0;
	uint32_t *paths = decoder->paths, number = decoder->last_path;
	size_t count = 0, values = 0;

	for (; count < most && values <= GROUP_VALUES; count++) {
		path_guess *guess = &guesses[history_index(history, bits)];

		if (__builtin_expect(hits--, true)) {
			number = *guess;
		} else {
			number = take_missed_path(decoder, guess, number);
			hits = decoder->path_hits;
		}
		if ((size_t)number - 1 >= known_count)
			return false;
		history = history_add(history, number);
		paths[count] = number;

		const struct path *path = &known[number - 1];

		__builtin_prefetch(path->steps);
		__builtin_prefetch(path->block);
		instructions += path->length;
		lost += path->opaque;
		parts = list_parts(parts, path->row & mask, path->values);
		values += path->values;
	}
	decoder->history = history;
	decoder->path_hits = hits;
	decoder->last_path = number;
	decoder->runs_left -= count;
	decoder->ready = count;
	decoder->instructions += instructions;
	decoder->lost += lost;
	*value_count = values;
	return true;
}

bool decoder_advance(struct decoder *decoder, const struct definitions *definitions)
{
	struct row_part parts[GROUP_RUNS + GROUP_VALUE_ROOM / ROW_VALUES + USUAL_PARTS];
	size_t values = 0;

	decoder->next = decoder->next_value = 0;
	if (!decode_paths(decoder, definitions, parts, &values))
		return false;
	if (decoder->value.rows)
		value_decoder_take(&decoder->value, parts, values, decoder->values);
	return !decoder->path_misses.bad && !decoder->path_literals.bad &&
	       !decoder->value.misses.bad && !decoder->value.literals.bad;
}

bool decoder_will_reach(const struct decoder *decoder, const struct definitions *definitions,
			uint64_t instructions, path_guess *scratch)
{
	struct decoder copy = *decoder;
	uint32_t paths[GROUP_RUNS];

	copy.paths = paths;
	copy.value = (struct value_decoder){0};
	copy.path_guesses =
		memcpy(scratch, decoder->path_guesses, table_memory(decoder->table_bits, false));

	bool is_valid = true;

	while (is_valid && copy.runs_left && copy.instructions <= instructions)
		is_valid = decoder_advance(&copy, definitions);
	return is_valid && !copy.runs_left && copy.instructions == instructions;
}

bool decoder_is_spent(const struct decoder *decoder)
{
	return decoder->path_hits > MAX_GAP && !span_left(&decoder->path_literals) &&
	       (!decoder->value.rows ||
		(decoder->value.hits > 2 * MAX_GAP && !span_left(&decoder->value.literals)));
}
