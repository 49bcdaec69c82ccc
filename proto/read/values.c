#include "proto/read/values.h"

#include <string.h>

typedef int64_t wide_row __attribute__((vector_size(ROW_VALUES * sizeof(int64_t))));
typedef uint64_t word_row __attribute__((vector_size(sizeof(wide_row)), aligned(8), may_alias));
typedef uint32_t half_row __attribute__((vector_size(sizeof(wide_row) / 2), aligned(4), may_alias));
typedef int32_t narrow_row __attribute__((vector_size(sizeof(half_row))));
typedef uint32_t row_of_halves __attribute__((vector_size(sizeof(wide_row))));

#if defined(__clang__) || __GNUC__ >= 12
#define EVEN_LANES(row) __builtin_shufflevector(row, row, 0, 2, 4, 6)
#else
#define EVEN_LANES(row) ((half_row){(row)[0], (row)[2], (row)[4], (row)[6]})
#endif

/* The deltas of the values that were missed, and 0 for the others. */
struct misses {
	uint64_t deltas[GROUP_VALUE_ROOM];
	uint32_t is_missed[GROUP_VALUE_ROOM]; /* all ones or 0 */
};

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

void value_decoder_start(struct value_decoder *decoder)
{
	decoder->hits = next_value_miss(&decoder->misses, &decoder->literals, &decoder->recent);
}

static void place_misses(struct value_decoder *decoder, size_t count, struct misses *misses)
{
	struct span tokens = decoder->misses, literals = decoder->literals;
	struct recent_misses recent = decoder->recent;
	uint64_t at = decoder->hits;

	memset(misses->deltas, 0, (count + ROW_VALUES) * sizeof(*misses->deltas));
	memset(misses->is_missed, 0, (count + ROW_VALUES) * sizeof(*misses->is_missed));
	while (at < count) {
		misses->deltas[at] = recent.last;
		misses->is_missed[at] = UINT32_MAX;
		at += 1 + next_value_miss(&tokens, &literals, &recent);
	}
	decoder->hits = at - count;
	decoder->recent = recent;
	decoder->misses = tokens;
	decoder->literals = literals;
}

/* Learns as tracerd-trace(5) says, a row at a time. */
static inline __attribute__((always_inline)) void follow_rows(struct value_row *rows,
							      const struct row_part *part,
							      const struct misses *misses,
							      size_t count, uint64_t *out)
{
	/* From ROW_VALUES - n on, these begin with n lanes of ones. */
	static const uint32_t half_lanes[2 * ROW_VALUES] = {-1, -1, -1, -1};
	static const uint64_t word_lanes[2 * ROW_VALUES] = {-1, -1, -1, -1};

	for (size_t at = 0, lanes = 0; at < count; at += lanes, part++) {
		struct value_row *row = &rows[part->row];

		lanes = part->left < ROW_VALUES ? part->left : ROW_VALUES;

		half_row is_active = *(const half_row *)&half_lanes[ROW_VALUES - lanes];
		half_row stride = *(half_row *)row->stride, before = *(half_row *)row->last_delta;
		half_row guess = stride & ~*(const half_row *)&misses->is_missed[at];
		word_row missed = *(const word_row *)&misses->deltas[at];
		row_of_halves halves = (row_of_halves)missed;
		half_row low = guess + EVEN_LANES(halves);
		narrow_row steps = (narrow_row)guess;
		word_row delta =
			missed + (word_row)(wide_row){steps[0], steps[1], steps[2], steps[3]};
		word_row values = *(word_row *)row->last +
				  (delta & *(const word_row *)&word_lanes[ROW_VALUES - lanes]);

		*(word_row *)row->last = *(word_row *)&out[at] = values;
		*(half_row *)row->stride =
			stride ^ ((stride ^ low) & is_active & (half_row)(low == before));
		*(half_row *)row->last_delta = before ^ ((before ^ low) & is_active);
	}
}

static __attribute__((target("avx2"))) void follow_rows_with_avx2(struct value_row *rows,
								  const struct row_part *parts,
								  const struct misses *misses,
								  size_t count, uint64_t *out)
{
	follow_rows(rows, parts, misses, count, out);
}

void value_decoder_take(struct value_decoder *decoder, const struct row_part *parts, size_t count,
			uint64_t *out)
{
	struct misses misses;

	place_misses(decoder, count, &misses);
	if (__builtin_cpu_supports("avx2"))
		follow_rows_with_avx2(decoder->rows, parts, &misses, count, out);
	else
		follow_rows(decoder->rows, parts, &misses, count, out);
}
