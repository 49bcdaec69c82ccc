/*
 * The first pass over an engine's words: a few are checked, their values are guessed, and what must
 * be written is sorted into flat arrays.
 */
#pragma once

#include "proto/format/predict.h"
#include "proto/write/dictionary.h"

/* Small enough that the words and all arrays made from them stay in the first-level cache. */
#define SLICE_WORDS 1024
/* The misses start here in their arrays, after those that came before the slice. */
#define FIRST_MISS 4
/* Vectors may run this far past the last. */
#define MISS_GROUP 32
#define MISS_ROOM (FIRST_MISS + SLICE_WORDS + 2 * MISS_GROUP)

/* As a reader's struct value_row, laid out so that nothing need move between a vector's lanes. */
struct writer_row {
	uint64_t last[ROW_VALUES];
	struct {
		int32_t stride, last_delta;
	} steps[ROW_VALUES];
};

struct slice_stamp {
	uint32_t runs_before;
	uint32_t cpu;
	uint64_t ticks;
};

struct value_misses {
	size_t values, count;
	_Alignas(32) uint64_t deltas[MISS_ROOM];
	uint16_t places[MISS_ROOM]; /* among the slice's values */
};

struct slice {
	const uint64_t *next; /* the first word that it has not taken */
	struct writer_row *rows;
	uint32_t row_mask;
	size_t runs, stamp_count;
	uint64_t lost;
	uint64_t paths[SLICE_WORDS]; /* their entries in the dictionary */
	struct slice_stamp stamps[SLICE_WORDS / STAMP_WORDS + 1];
	struct value_misses misses;
};

/* Tests set this to compare the plain code, which defines the result, with the AVX2 code. */
extern bool slice_avoids_avx2;

static inline bool slice_uses_avx2(void)
{
	return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
	       !slice_avoids_avx2;
}

/* rows is the table of guesses, which learns from the slice. */
void slice_start(struct slice *slice, const uint64_t *words, struct writer_row *rows,
		 unsigned table_bits);
/*
 * Takes the runs that start in the first `limit` of `count` words; limit is at most SLICE_WORDS.
 * Returns false if it stopped at one that is invalid, and the slice then holds those before it.
 */
bool slice_parse(struct slice *slice, struct dictionary *dictionary, size_t count, size_t limit);

uint64_t slice_instructions(const struct slice *slice);

/* The target may be changing the word, so it is used as it was checked. */
static inline uint64_t read_once(const uint64_t *word)
{
	return *(const volatile uint64_t *)word;
}

static inline void slice_add_stamp(struct slice *slice, const uint64_t *stamp, size_t runs_before)
{
	uint64_t ticks = read_once(&stamp[1]);
	uint32_t cpu = read_once(&stamp[2]);

	slice->stamps[slice->stamp_count] = (struct slice_stamp){
		.runs_before = runs_before,
		.cpu = cpu == UINT32_MAX ? cpu : stamp_cpu(cpu),
		.ticks = ticks,
	};
	slice->stamp_count += ticks != 0;
}

/* Takes runs that start before `end` for as long as they are usual ones. It reads whole rows. */
void slice_parse_avx2(struct slice *slice, struct path_view view, const uint64_t *end);
