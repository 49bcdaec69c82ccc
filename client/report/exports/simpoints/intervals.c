#include "client/report/exports/simpoints/intervals.h"

#include "proto/reader.h"

#include <xxhash.h>

#define PROBE_LINE 64
#define PROBE_SETS(probe) (128U << 3 * (probe))

struct path {
	uint64_t runs; /* in the open interval */
	bool is_known;
	float code[CODE_DIMENSIONS];
};

static uint32_t any_object(G_GNUC_UNUSED void *context, G_GNUC_UNUSED uint32_t space,
			   G_GNUC_UNUSED uint32_t instruction, G_GNUC_UNUSED uint64_t address)
{
	return 0;
}

struct intervals *intervals_new(const struct layout *layout, uint64_t length)
{
	struct intervals *intervals = SCOPE_NEW(struct intervals, 1);

	*intervals = (struct intervals){SCOPE_ARRAY(struct interval), length,
					.hierarchy = hierarchy_new(layout, false),
					.touched = SCOPE_ARRAY(uint32_t)};
	intervals->hierarchy->locate = any_object;
	intervals->hierarchy->describe = reader_block;
	for (unsigned i = 0; i < PROBES; i++)
		intervals->probes[i] = SCOPE_NEW(uint64_t, PROBE_SETS(i));
	return intervals;
}

/* Neighbouring instructions share a vector, as those of a basic block do. */
static void project(struct path *path, const struct tracerd_record *run)
{
	path->is_known = true;
	for (size_t i = 0; i < run->size; i++) {
		const struct tracerd_instruction *instruction = run->block->instructions[i];
		uint64_t place = (instruction->pc -
				  (instruction->mapping ? instruction->mapping->start : 0)) /
				 32;
		XXH128_hash_t hash = XXH3_128bits(&place, sizeof(place));
		int8_t dice[sizeof(hash)];

		memcpy(dice, &hash, sizeof(dice));
		for (size_t d = 0; d < CODE_DIMENSIONS; d++)
			path->code[d] += (float)dice[d] / INT8_MAX;
	}
}

void intervals_finish(struct intervals *intervals)
{
	const struct level_counts *levels = intervals->hierarchy->counts.levels;
	struct interval *open = &intervals->open;

	if (!open->instructions)
		return;
	hierarchy_finish(intervals->hierarchy);

	const uint64_t figures[FIGURE_FIRST_PROBE] = {
		levels[LEVEL_L1D].accesses, levels[LEVEL_L1D].misses, levels[LEVEL_L2].misses,
		levels[layout_last_level(intervals->hierarchy->layout)->level].misses};

	for (enum figure i = 0; i < FIGURE_FIRST_PROBE; i++)
		open->figures[i] = figures[i] - intervals->figures_before[i];
	memcpy(intervals->figures_before, figures, sizeof(figures));
	FOR_EACH (const uint32_t, number, intervals->touched) {
		struct path *path = DENSE_AT(&intervals->paths, struct path, *number);

		for (size_t d = 0; d < CODE_DIMENSIONS; d++)
			open->code[d] +=
				(double)path->runs * path->code[d] / (double)open->instructions;
		path->runs = 0;
	}
	g_array_set_size(intervals->touched, 0);
	g_array_append_val(intervals->all, *open);
	*open = (struct interval){0};
}

/* What a smaller one holds, the larger ones do too. */
static void probe(struct intervals *intervals, uint64_t line)
{
	for (unsigned i = 0; i < PROBES && intervals->probes[i][line % PROBE_SETS(i)] != line;
	     i++) {
		intervals->probes[i][line % PROBE_SETS(i)] = line;
		intervals->open.figures[FIGURE_FIRST_PROBE + i]++;
	}
}

void intervals_take(struct intervals *intervals, const struct tracerd_batch *batch)
{
	struct tracerd_batch piece = *batch;

	FOR_EACH_RECORD (run, batch) {
		if (run->kind == TRACERD_READ || run->kind == TRACERD_WRITE)
			probe(intervals, run->address / PROBE_LINE);
		if (run->kind != TRACERD_BLOCK)
			continue;

		struct path *path = DENSE_AT(&intervals->paths, struct path, record_path(run));

		if (G_UNLIKELY(!path->is_known))
			project(path, run);
		if (!path->runs++)
			g_array_append_vals(intervals->touched, &(uint32_t){record_path(run)}, 1);
		if (!intervals->open.instructions)
			intervals->open.start = intervals->position;
		intervals->position += run->size;
		intervals->open.instructions += run->size;
		if (intervals->open.instructions < intervals->length)
			continue;
		piece.count = run + 1 - piece.records;
		hierarchy_consume(intervals->hierarchy, 0, &piece);
		piece.records = run + 1;
		intervals_finish(intervals);
	}
	piece.count = batch->records + batch->count - piece.records;
	hierarchy_consume(intervals->hierarchy, 0, &piece);
}
