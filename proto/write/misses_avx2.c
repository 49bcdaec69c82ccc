/* Writes the missed values of a slice, in three short loops that take no branch on a code. */
#include "proto/write/avx2.h"
#include "proto/write/encoder.h"

/* For each miss. */
struct sorted_misses {
	_Alignas(32) uint64_t literals[MISS_ROOM];
	uint8_t zero_bytes[MISS_ROOM]; /* a bit for each of the literal's */
	uint8_t likes[MISS_ROOM]; /* bits 0-1: as the last; 2-3: as the one before; 4-7: twice */
	uint8_t sizes[MISS_ROOM];
};

static inline AVX2 void store_signs(uint8_t *to, __m256i bytes)
{
	uint32_t signs = _mm256_movemask_epi8(bytes);

	memcpy(to, &signs, sizeof(signs));
}

static AVX2 void compare_misses(const uint64_t *deltas, size_t count, struct sorted_misses *out)
{
	const __m256i zero = _mm256_setzero_si256();

	for (size_t at = 0; at < count; at += 4) {
		__m256i delta = load(&deltas[at]), last = load(&deltas[at] - 1);
		__m256i literal = _mm256_xor_si256(_mm256_add_epi64(delta, delta),
						   _mm256_cmpgt_epi64(zero, delta));
		__m256i likes =
			_mm256_blend_epi16(_mm256_cmpeq_epi64(delta, last),
					   _mm256_cmpeq_epi64(delta, load(&deltas[at] - 2)), 0x22);

		likes = _mm256_blend_epi32(
			likes, _mm256_cmpeq_epi64(delta, _mm256_add_epi64(last, last)), 0xaa);
		store(&out->literals[at], literal);
		store_signs(&out->zero_bytes[at], _mm256_cmpeq_epi8(literal, zero));
		store_signs(&out->likes[at], likes);
	}
}

#define LOOK_UP(nibbles, ...) \
	_mm256_shuffle_epi8(_mm256_setr_epi8(__VA_ARGS__, __VA_ARGS__), nibbles)

static inline AVX2 __m256i low_nibbles(__m256i bytes)
{
	return _mm256_and_si256(bytes, _mm256_set1_epi8(0x0f));
}

/* The codes of a group. It stores the sizes of their literals. */
static inline AVX2 __m256i codes_of(struct sorted_misses *sorted, size_t at)
{
	const __m256i zero = _mm256_setzero_si256();
	__m256i zeros = load(&sorted->zero_bytes[at]), likes = load(&sorted->likes[at]);
	__m256i sizes = _mm256_max_epu8(
		LOOK_UP(low_nibbles(zeros), 4, 4, 4, 4, 4, 4, 4, 4, 3, 3, 3, 3, 2, 2, 1, 0),
		LOOK_UP(low_nibbles(_mm256_srli_epi16(zeros, 4)), 8, 8, 8, 8, 8, 8, 8, 8, 7, 7, 7,
			7, 6, 6, 5, 0));
	__m256i twice =
		_mm256_and_si256(_mm256_cmpgt_epi8(zero, likes), _mm256_set1_epi8(MISS_TWICE_LAST));
	__m256i same = LOOK_UP(low_nibbles(likes), 0, 0, 0, MISS_AS_LAST, 0, 0, 0, 0, 0, 0, 0, 0,
			       MISS_AS_SECOND_LAST, 0, 0, MISS_AS_LAST);
	__m256i special = _mm256_blendv_epi8(same, twice, _mm256_cmpeq_epi8(same, zero));

	special = _mm256_andnot_si256(_mm256_cmpeq_epi8(sizes, zero), special);
	sizes = _mm256_and_si256(sizes, _mm256_cmpeq_epi8(special, zero));
	store(&sorted->sizes[at], sizes);
	return _mm256_or_si256(sizes, special);
}

static inline AVX2 __m256i wide_gaps(const uint16_t *places)
{
	return _mm256_sub_epi16(_mm256_sub_epi16(load(places), load(places - 1)),
				_mm256_set1_epi16(1));
}

static inline AVX2 __m256i gaps_of(const uint16_t *places)
{
	__m256i gaps = _mm256_packus_epi16(wide_gaps(places), wide_gaps(places + MISS_GROUP / 2));

	return _mm256_min_epu8(_mm256_permute4x64_epi64(gaps, 0xd8),
			       _mm256_set1_epi8(MISS_LONG_GAP));
}

static AVX2 uint8_t *write_tokens(const struct value_misses *misses, uint64_t earlier_hits,
				  struct sorted_misses *sorted, uint8_t *out)
{
	uint8_t tokens[2 * MISS_GROUP] = {0};

	for (size_t at = 0; at < misses->count; at += MISS_GROUP) {
		size_t count = MIN(misses->count - at, MISS_GROUP), done = 0;
		__m256i gaps = gaps_of(&misses->places[FIRST_MISS + at]);
		uint32_t long_gaps = _mm256_movemask_epi8(
			_mm256_cmpeq_epi8(gaps, _mm256_set1_epi8(MISS_LONG_GAP)));

		store(tokens, _mm256_or_si256(_mm256_slli_epi16(gaps, MISS_CODE_BITS),
					      codes_of(sorted, at)));
		for (long_gaps &= UINT32_MAX >> (MISS_GROUP - count); long_gaps;
		     long_gaps &= long_gaps - 1) {
			size_t next = __builtin_ctz(long_gaps) + 1;

			store(out, load(&tokens[done]));
			out = put_varint(out + (next - done),
					 miss_gap(misses, at + next - 1, earlier_hits) -
						 MISS_LONG_GAP);
			done = next;
		}
		store(out, load(&tokens[done]));
		out += count - done;
	}
	return out;
}

static AVX2 uint8_t *write_literals(struct sorted_misses *sorted, size_t count, uint8_t *out)
{
	uint64_t sizes;

	memset(&sorted->sizes[count], 0, 2 * sizeof(sizes));
	memcpy(&sizes, sorted->sizes, sizeof(sizes));
	for (size_t at = 0; at < count; at += sizeof(sizes)) {
		uint64_t ends = sizes * UINT64_C(0x0101010101010101), starts = ends << 8;

		memcpy(&sizes, &sorted->sizes[at + sizeof(sizes)], sizeof(sizes));
#pragma GCC unroll 8
		for (size_t i = 0; i < sizeof(sizes); i++, starts >>= 8)
			memcpy(out + (uint8_t)starts, &sorted->literals[at + i], sizeof(uint64_t));
		out += ends >> 56;
	}
	return out;
}

AVX2 void values_write_avx2(const struct value_misses *misses, uint64_t earlier_hits,
			    struct miss_output *out)
{
	struct sorted_misses sorted;

	compare_misses(&misses->deltas[FIRST_MISS], misses->count, &sorted);
	out->token = write_tokens(misses, earlier_hits, &sorted, out->token);
	out->literal = write_literals(&sorted, misses->count, out->literal);
}
