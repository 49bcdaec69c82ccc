#include "proto/read/decoder.h"

#include <string.h>

/* More than any chunk has. */
#define NO_MORE_MISSES (UINT64_C(1) << 40)
#define MAX_GAP (UINT64_C(1) << 32)

#define SLOT_GROUP 8
typedef uint16_t slot_group __attribute__((vector_size(SLOT_GROUP * sizeof(uint16_t))));

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

static size_t table_memory(unsigned bits, bool with_values)
{
	return (sizeof(path_guess) << bits) + (with_values ? value_table_size(bits) : 0);
}

/* A step without a base still loads a value, so there is always one more. */
static size_t value_capacity(uint64_t runs, bool with_values)
{
	return 1 + (with_values ? smaller(runs * BLOCK_MAX_VALUES, GROUP_VALUES + BLOCK_MAX_VALUES)
				: 0);
}

size_t decoder_memory(uint64_t runs, unsigned table_bits, bool with_values)
{
	return table_memory(table_bits, with_values) +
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

/* Makes the next miss the most recent, and returns the hits before it. */
static inline uint64_t next_value_miss(struct span *tokens, struct span *literals,
				       struct recent_misses *recent)
{
	if (__builtin_expect(!span_left(tokens), false))
		return NO_MORE_MISSES;

	uint8_t token = *tokens->at++;
	uint64_t hits = token >> MISS_CODE_BITS, literal;
	size_t code = token & ((1 << MISS_CODE_BITS) - 1);
	const struct miss_meaning *meaning = &miss_meanings[code];

	if (__builtin_expect(hits == MISS_LONG_GAP, false))
		hits += take_at_most(tokens, MAX_GAP);
	if (__builtin_expect(code > MISS_TWICE_LAST || meaning->literal_size > span_left(literals),
			     false)) {
		literals->bad = true;
		return NO_MORE_MISSES;
	}
	memcpy(&literal, literals->at, sizeof(literal));
	literals->at += meaning->literal_size;

	uint64_t delta = unzigzag(literal & meaning->literal_mask) +
			 meaning->second_lasts * recent->second_last +
			 meaning->lasts * recent->last;

	*recent = (struct recent_misses){delta, recent->last};
	return hits;
}

void decoder_start(struct decoder *decoder, void *memory, bool with_values)
{
	size_t tables = table_memory(decoder->table_bits, with_values);
	size_t values = value_capacity(decoder->runs_left, with_values);

	memset(memory, 0, tables + values * sizeof(uint64_t));
	decoder->path_guesses = memory;
	decoder->values = (uint64_t *)memory + tables / sizeof(uint64_t);
	decoder->paths = (uint32_t *)(decoder->values + values);
	next_path_miss(decoder);
	if (with_values) {
		decoder->value_guesses =
			(struct value_row *)(decoder->path_guesses + (1 << decoder->table_bits));
		decoder->value_hits = next_value_miss(&decoder->value_misses,
						      &decoder->value_literals, &decoder->recent);
	}
}

/* Writes whole groups, so that the usual run needs no branch on its number of values. */
static inline void list_slots(uint16_t *out, uint16_t first, size_t count)
{
	slot_group group = (slot_group){0, 1, 2, 3, 4, 5, 6, 7} + first;

	memcpy(out, &group, sizeof(group));
	for (size_t done = SLOT_GROUP; __builtin_expect(done < count, false); done += SLOT_GROUP) {
		group += SLOT_GROUP;
		memcpy(out + done, &group, sizeof(group));
	}
}

static __attribute__((noinline)) void decode_values(struct decoder *decoder, const uint16_t *slots,
						    size_t count)
{
	struct span tokens = decoder->value_misses, literals = decoder->value_literals;
	struct recent_misses recent = decoder->recent;
	struct value_row *rows = decoder->value_guesses;
	uint64_t *values = decoder->values;
	int8_t hit_masks[GROUP_VALUES + BLOCK_MAX_VALUES];
	uint64_t at = decoder->value_hits;

	memset(values, 0, count * sizeof(*values));
	memset(hit_masks, -1, count);
	while (at < count) {
		values[at] = recent.last;
		hit_masks[at] = 0;
		at += 1 + next_value_miss(&tokens, &literals, &recent);
	}
	decoder->value_hits = at - count;
	decoder->recent = recent;
	decoder->value_misses = tokens;
	decoder->value_literals = literals;

	for (size_t i = 0; i < count; i++) {
		struct value_row *row = &rows[slots[i] / ROW_VALUES];
		size_t lane = slots[i] % ROW_VALUES;

		value_learn(row, lane, values[i] + (int64_t)(row->stride[lane] & hit_masks[i]));
		values[i] = row->last[lane];
	}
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
 * Decodes as many runs as have room for their values, and lists the slots of those. Each guess has
 * to wait for the one before, so the rest of the loop costs next to nothing.
 */
static bool decode_paths(struct decoder *decoder, const struct definitions *definitions,
			 uint16_t *slots, size_t *value_count)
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
		list_slots(&slots[values], (path->row & mask) * ROW_VALUES, path->values);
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
	uint16_t slots[GROUP_VALUES + BLOCK_MAX_VALUES + 1];
	size_t values = 0;

	decoder->next = decoder->next_value = 0;
	if (!decode_paths(decoder, definitions, slots, &values))
		return false;
	if (decoder->value_guesses)
		decode_values(decoder, slots, values);
	return !decoder->path_misses.bad && !decoder->path_literals.bad &&
	       !decoder->value_misses.bad && !decoder->value_literals.bad;
}

bool decoder_is_spent(const struct decoder *decoder)
{
	return decoder->path_hits > MAX_GAP && !span_left(&decoder->path_literals) &&
	       (!decoder->value_guesses ||
		(decoder->value_hits > 2 * MAX_GAP && !span_left(&decoder->value_literals)));
}
