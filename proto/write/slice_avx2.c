/*
 * The first pass for AVX2. Whether a guess is right is just what the CPU cannot predict, so it
 * takes no branch on that. Its time goes with its number of instructions.
 */
#include "proto/write/avx2.h"
#include "proto/write/slice.h"

#define IN_EACH_PLACE UINT64_C(0x0001000100010001)
/* For _mm256_shuffle_epi32(): the low or the high half of each lane, in both halves. */
#define LOW_HALVES 0xa0
#define HIGH_HALVES 0xf5

/* In one object, so that one register reaches both. */
static struct {
	/* By the values that a run has left: which lanes of the row it fills. */
	struct lanes {
		__m256i wide;
		uint64_t bits, count_in_each_place;
	} lanes[BLOCK_MAX_VALUES + 1];
	/* By the lanes that missed: how to move them to the front, and their numbers once there. */
	struct packing {
		_Alignas(64) uint32_t halves[2 * ROW_VALUES];
		uint64_t places, count;
	} packings[1 << ROW_VALUES];
} tables;

static __attribute__((constructor)) void make_tables(void)
{
	for (size_t left = 0; left < G_N_ELEMENTS(tables.lanes); left++) {
		struct lanes *lanes = &tables.lanes[left];
		size_t count = MIN(left, ROW_VALUES);

		lanes->count_in_each_place = count * IN_EACH_PLACE;
		lanes->bits = (1 << count) - 1;
		memset(&lanes->wide, -1, count * sizeof(uint64_t));
	}
	for (size_t missed = 0; missed < G_N_ELEMENTS(tables.packings); missed++) {
		struct packing *packing = &tables.packings[missed];

		for (size_t lane = 0; lane < ROW_VALUES; lane++) {
			if (!(missed >> lane & 1))
				continue;
			packing->halves[2 * packing->count] = 2 * lane;
			packing->halves[2 * packing->count + 1] = 2 * lane + 1;
			packing->places |= lane << 16 * packing->count++;
		}
	}
}

/* Returns the lanes that missed, and learns as value_learn() does. */
static inline AVX2 size_t guess_row(struct writer_row *row, __m256i values,
				    const struct lanes *lanes, __m256i *deltas)
{
	__m256i last = load(row->last), steps = load(row->steps);

	*deltas = _mm256_and_si256(_mm256_sub_epi64(values, last), lanes->wide);

	/* The product extends the stride's sign. */
	__m256i hits = _mm256_cmpeq_epi64(*deltas, _mm256_mul_epi32(steps, _mm256_set1_epi64x(1)));
	__m256i low = _mm256_shuffle_epi32(*deltas, LOW_HALVES);
	/* A high half is compared with itself, and so is always replaced. */
	__m256i replaces = _mm256_cmpeq_epi32(
		low, _mm256_blend_epi32(_mm256_shuffle_epi32(steps, HIGH_HALVES), low, 0xaa));

	store(row->last, _mm256_add_epi64(last, *deltas));
	store(row->steps, _mm256_blendv_epi8(steps, low, _mm256_and_si256(replaces, lanes->wide)));
	return lanes->bits & ~(size_t)(unsigned)_mm256_movemask_pd(_mm256_castsi256_pd(hits));
}

/* The counts of the slice's misses, while they are in registers. */
struct tally {
	size_t misses;
	uint64_t values_in_each_place;
};

static inline AVX2 void guess_part(struct writer_row *row, const uint64_t *values, size_t left,
				   struct value_misses *misses, struct tally *tally)
{
	const struct lanes *lanes = &tables.lanes[left];
	__m256i deltas;
	const struct packing *packing =
		&tables.packings[guess_row(row, load(values), lanes, &deltas)];

	/* Or the compiler works the address out once for each member. */
	__asm__("" : "+r"(packing));

	uint64_t places = packing->places + tally->values_in_each_place;

	/* The next slice is still in the cache of the target's core. */
	__builtin_prefetch(values + SLICE_WORDS);
	memcpy(&misses->places[FIRST_MISS + tally->misses], &places, sizeof(places));
	store(&misses->deltas[FIRST_MISS + tally->misses],
	      _mm256_permutevar8x32_epi32(deltas, load(packing->halves)));
	tally->misses += packing->count;
	tally->values_in_each_place += lanes->count_in_each_place;
}

AVX2 void slice_parse_avx2(struct slice *slice, struct path_view view, const uint64_t *end)
{
	struct tally tally = {slice->misses.count, slice->misses.values * IN_EACH_PLACE};
	const uint64_t *run = slice->next, row_bits = (uint64_t)slice->row_mask << PATH_ROW_SHIFT;
	uint64_t *path = &slice->paths[slice->runs], word;
	char *const rows = (char *)slice->rows;

	_Static_assert(sizeof(*slice->rows) == 1 << PATH_ROW_SHIFT, "an entry has a row's offset");
	while (run < end && G_LIKELY(run_path(word = read_once(run)) < view.count)) {
		uint64_t entry =
			atomic_load_explicit(&view.entries[run_path(word)], memory_order_acquire);
		size_t count = run_values(word);

		if (G_UNLIKELY((entry & PATH_MATCH_MASK) != count)) {
			if (word != RUN_STAMP)
				break;
			slice_add_stamp(slice, run, path - slice->paths);
			run += STAMP_WORDS;
			continue;
		}

		struct writer_row *row = (struct writer_row *)(rows + (entry & row_bits));

		*path++ = entry;
		/* For a run without values this changes nothing, and saves a branch. */
		guess_part(row, run + 1, count, &slice->misses, &tally);
		for (size_t done = ROW_VALUES; done < count; done += ROW_VALUES)
			guess_part(++row, run + 1 + done, count - done, &slice->misses, &tally);
		run += 1 + count;
	}
	slice->next = run;
	slice->runs = path - slice->paths;
	slice->misses.count = tally.misses;
	slice->misses.values = (uint16_t)tally.values_in_each_place;
}
