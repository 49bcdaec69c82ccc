/* A batch on its way through a core. Only the files of the hierarchy use this. */
#pragma once

#include "client/report/analyses/cache/hierarchy.h"

struct core {
	struct store *stores[LEVEL_COUNT]; /* only those of the first levels */
	const struct outer_core *outers[SIDES];
	bool is_lru;		 /* all its first levels are */
	uint32_t position;	 /* in hierarchy.active */
	uint64_t fetched, space; /* the line that it last fetched */
};

struct pass {
	struct hierarchy *hierarchy;
	struct core *core;
	const struct tracerd_batch *batch;
	struct misses *thread;
	uint64_t space, physical_space; /* as they stand in a tag */
	unsigned line_shift, to_page;	/* from an address to its line, and on to its page */
	bool coherent;			/* there are other cores to keep in step */
};

static inline uint64_t tag_of(const struct pass *pass, uint64_t number)
{
	return number ^ pass->space;
}

static inline uint64_t line_tag(const struct pass *pass, uint64_t line)
{
	uint64_t physical =
		G_UNLIKELY(pass->hierarchy->addressing)
			? addressing_translate(pass->hierarchy->addressing, pass->batch->space,
					       line << pass->line_shift)
			: 0;

	return physical ? physical >> pass->line_shift ^ pass->physical_space : tag_of(pass, line);
}

static inline void count_accesses(const struct pass *pass, uint64_t accesses)
{
	pass->thread->accesses += accesses;
	pass->hierarchy->counts.levels[LEVEL_L1D].accesses += accesses;
	pass->hierarchy->counts.levels[LEVEL_DTLB].accesses += accesses;
}

/* misses.c: any fetch or step, the long way. */
void misses_fetch(const struct pass *pass, const struct fetch *fetch);
void misses_take_step(const struct pass *pass, const struct step *step, const uint64_t *values);

/* directory.c: keeps the caches of the other cores in step. */
void directory_note_fill(const struct pass *pass, uint64_t tag);
void directory_take(const struct pass *pass, uint32_t *holders, uint64_t tag);
void directory_flush(struct hierarchy *hierarchy, uint64_t tag);

/*
 * The directory spares most writes a search of every core. It reads as the first core until
 * set, so it needs no upkeep while that core is alone.
 */
static inline void directory_note_write(const struct pass *pass, uint64_t tag)
{
	uint32_t *holders = SPARSE_AT(&pass->hierarchy->directory, uint32_t, 0, tag);

	if (G_UNLIKELY(*holders != pass->core->position))
		directory_take(pass, holders, tag);
}
