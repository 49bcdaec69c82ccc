#include "client/report/analyses/reuse/distances.h"

#define MIN_WORDS 1024
#define MAX_WORDS (UINT32_MAX / 64)
#define WHAT "the table of reuse distances"

/* The x86-64 baseline lacks popcnt, though CPUs have had it since 2008. */
#define WITH_POPCNT __attribute__((target("popcnt")))

/* Marks stamps 1 to `lines`. The tree is 1-based: node i sums the i & -i words up to i. */
static void reset_marks(struct distances *distances)
{
	/* Three free stamps for each line make renumbering rare. */
	distances->words = CLAMP(distances->lines / 16, MIN_WORDS, MAX_WORDS);
	distances->now = distances->lines + 1;
	g_free(distances->marks);
	g_free(distances->tree);
	distances->marks = memory_zeroed(distances->words, sizeof(uint64_t), WHAT);
	distances->tree = memory_zeroed(distances->words + 1, sizeof(uint32_t), WHAT);

	uint32_t full = distances->now / 64;

	memset(distances->marks, 0xff, full * sizeof(uint64_t));
	distances->marks[full] = (UINT64_C(1) << distances->now % 64) - 1;
	distances->marks[0] &= ~UINT64_C(1);
	for (uint32_t i = 1; i <= full; i++)
		distances->tree[i] = (i & -i) * 64 - (i == (i & -i));
}

struct distances *distances_new(unsigned finest)
{
	struct distances *distances = SCOPE_NEW(struct distances, 1);

	distances->finest = finest;
	sparse_init(&distances->stamps, sizeof(uint32_t), WHAT);
	OWNED(&distances->marks, free_pointer_at);
	OWNED(&distances->tree, free_pointer_at);
	reset_marks(distances);
	return distances;
}

void distances_forget(struct distances *distances)
{
	distances->touches = distances->lines = distances->last_space = 0;
	memset(distances->scales, 0, sizeof(distances->scales));
	sparse_empty(&distances->stamps);
	reset_marks(distances);
}

/* The new number of a stamp, once `tree` holds the marks before each word. */
WITH_POPCNT static uint32_t rank(const struct distances *distances, uint32_t stamp)
{
	uint64_t before = stamp % 64 ? distances->marks[stamp / 64] << (64 - stamp % 64) : 0;

	return distances->tree[stamp / 64] + __builtin_popcountll(before) + 1;
}

static void renumber_line(void *context, G_GNUC_UNUSED uint32_t space, G_GNUC_UNUSED uint64_t line,
			  void *item)
{
	uint32_t *stamp = item;

	if (*stamp)
		*stamp = rank(context, *stamp);
}

WITH_POPCNT static void renumber(struct distances *distances)
{
	distances->tree[0] = 0;
	for (uint32_t i = 0; i < distances->words; i++)
		distances->tree[i + 1] =
			distances->tree[i] + __builtin_popcountll(distances->marks[i]);
	sparse_visit(&distances->stamps, renumber_line, distances);
	for (unsigned i = distances->finest; i < DISTANCES_SCALES; i++)
		if (distances->scales[i].start)
			distances->scales[i].start = rank(distances, distances->scales[i].start);
	reset_marks(distances);
}

/* Nodes are filled in as their words close, so that an update stops at the open word. */
WITH_POPCNT static void close_word(struct distances *distances)
{
	uint32_t node = distances->now / 64;
	uint32_t sum = __builtin_popcountll(distances->marks[node - 1]);

	for (uint32_t child = 1; child < (node & -node); child *= 2)
		sum += distances->tree[node - child];
	distances->tree[node] = sum;
	if (node == distances->words)
		renumber(distances);
}

/* Takes the mark off a stamp, and returns the number of marks after it. */
WITH_POPCNT static uint64_t retire(struct distances *distances, uint32_t stamp)
{
	uint32_t word = stamp / 64, open = distances->now / 64;

	distances->marks[word] &= ~(UINT64_C(1) << stamp % 64);

	uint32_t after = __builtin_popcountll(distances->marks[word] >> stamp % 64);

	if (word == open)
		return after;
	for (uint32_t node = word + 1; node <= open; node += node & -node)
		distances->tree[node]--;
	/* The difference of two prefix sums, without the nodes that they have in common. */
	uint32_t high = open, low = word + 1;

	for (; high > low; high &= high - 1)
		after += distances->tree[high];
	for (; low > high; low &= low - 1)
		after -= distances->tree[low];
	return after + __builtin_popcountll(distances->marks[open]);
}

/* A scale that has closed no interval has start 0, and all lines so far are its working set. */
static void count_in_working_sets(struct distances *distances, uint32_t stamp)
{
	for (struct working_set *scale = &distances->scales[distances->finest];
	     stamp < scale->start; scale++)
		scale->open++;
}

static void close_intervals(struct distances *distances)
{
	for (unsigned i = distances->finest; distances->touches % (UINT64_C(1) << i) == 0; i++) {
		struct working_set *scale = &distances->scales[i];

		if (scale->count == DISTANCES_MAX_POINTS) {
			distances->finest++;
			continue;
		}
		scale->points[scale->count++] = scale->start ? scale->open : distances->lines;
		scale->open = 0;
		scale->start = distances->now;
	}
	/* The next touch must take a stamp, to count in the new interval. */
	distances->last_space = 0;
}

WITH_POPCNT static uint64_t restamp(struct distances *distances, uint32_t space, uint64_t line)
{
	uint32_t *stamp = SPARSE_AT(&distances->stamps, uint32_t, space, line);
	uint64_t distance = *stamp ? retire(distances, *stamp) : DISTANCE_COLD;

	count_in_working_sets(distances, *stamp);
	distances->lines += !*stamp;
	*stamp = distances->now++;
	distances->marks[*stamp / 64] |= UINT64_C(1) << *stamp % 64;
	if (distances->now % 64 == 0)
		close_word(distances);
	distances->last_line = line;
	distances->last_space = space + 1;
	return distance;
}

uint64_t distances_touch(struct distances *distances, uint32_t space, uint64_t line)
{
	bool repeated = line == distances->last_line && space + 1 == distances->last_space;
	uint64_t distance = repeated ? 0 : restamp(distances, space, line);

	if (distance != DISTANCE_COLD)
		++*DENSE_AT(&distances->histogram, uint64_t, distance);
	if (++distances->touches % (UINT64_C(1) << distances->finest) == 0)
		close_intervals(distances);
	return distance;
}
