#include "client/report/cache/hierarchy.h"

#define MANY_HOLDERS UINT32_MAX

struct core {
	struct store *stores[LEVEL_COUNT];
	uint32_t position;    /* in hierarchy.active */
	uint64_t line, space; /* of its last fetch */
};

/* One batch on its way through a core. */
struct pass {
	struct hierarchy *hierarchy;
	struct core *core;
	const struct tracerd_batch *batch;
	struct misses *thread;
	uint64_t space;		      /* as it stands in a tag */
	unsigned line_shift, to_page; /* from an address to its line, and on to its page */
	bool coherent;		      /* there are other cores to keep in step */
};

/* A line of code that a block enters, with the instruction that does and its position. */
struct step {
	uint64_t line;
	const struct tracerd_instruction *instruction;
	uint64_t position; /* past all in the step that ends a route */
};

/* What a pass has done so far. */
struct progress {
	uint64_t instructions, fetches, accesses;
	uint64_t line; /* of the last fetch */
};

/* Bits by level. `reached` has only those behind the first. */
struct outcome {
	unsigned reached, missed;
};

struct hierarchy *hierarchy_new(const struct layout *layout)
{
	struct hierarchy *hierarchy = g_new(struct hierarchy, 1);

	*hierarchy = (struct hierarchy){
		.layout = layout,
		.stores = g_malloc0_n(layout->units->len, sizeof(void *)),
		.cores = g_new0(struct core, layout->cores->len),
		.active = g_ptr_array_new(),
	};
	sparse_init(&hierarchy->holders, sizeof(uint32_t), "the table of cache lines");
	return hierarchy;
}

void hierarchy_free(struct hierarchy *hierarchy)
{
	for (size_t i = 0; i < hierarchy->layout->units->len; i++)
		store_free(hierarchy->stores[i]);
	for (size_t i = 0; i < hierarchy->routes.count; i++)
		g_free(*DENSE_AT(&hierarchy->routes, struct step *, i));
	g_free(hierarchy->routes.items);
	g_free(hierarchy->stores);
	g_free(hierarchy->cores);
	g_ptr_array_unref(hierarchy->active);
	sparse_clear(&hierarchy->holders);
	g_free(hierarchy->by_instruction.items);
	g_free(hierarchy->by_object.items);
	g_free(hierarchy->by_thread.items);
	g_free(hierarchy->instructions.items);
	g_free(hierarchy);
}

static struct core *activate(struct hierarchy *hierarchy, uint32_t index)
{
	const struct layout *layout = hierarchy->layout;
	struct core *core = &hierarchy->cores[index];

	if (core->stores[LEVEL_L1D])
		return core;
	for (enum level level = 0; level < LEVEL_COUNT; level++) {
		const struct unit *unit = layout_unit(layout, index, level);

		if (!unit)
			continue;

		struct store **store =
			&hierarchy->stores[unit - (struct unit *)layout->units->data];
		uint32_t ways = layout_ways(layout, unit);

		if (!*store)
			*store = store_new(layout_entries(layout, unit) / ways, ways, unit->policy);
		core->stores[level] = *store;
	}
	core->line = UINT64_MAX;
	core->position = hierarchy->active->len;
	g_ptr_array_add(hierarchy->active, core);
	return core;
}

/* Drops the line from the caches of `core` that `spared`, which may be NULL, does not use. */
static void invalidate_core(struct hierarchy *hierarchy, const struct core *core,
			    const struct core *spared, uint64_t tag)
{
	for (enum level level = LEVEL_L1D; level <= LEVEL_L4; level++) {
		struct store *store = core->stores[level];

		if (store && !(spared && store == spared->stores[level]))
			hierarchy->levels[level].invalidations += store_invalidate(store, tag);
	}
}

static void invalidate_all(struct hierarchy *hierarchy, const struct core *spared, uint64_t tag)
{
	for (size_t i = 0; i < hierarchy->active->len; i++)
		invalidate_core(hierarchy, hierarchy->active->pdata[i], spared, tag);
}

/*
 * The table of holders spares most writes a search of every core. It reads as the first core until
 * set, so it needs no upkeep while that core is alone.
 */
static inline void note_write(const struct pass *pass, uint64_t tag)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	uint32_t *holder = SPARSE_AT(&hierarchy->holders, uint32_t, 0, tag);

	if (*holder == pass->core->position)
		return;
	if (*holder == MANY_HOLDERS)
		invalidate_all(hierarchy, pass->core, tag);
	else
		invalidate_core(hierarchy, hierarchy->active->pdata[*holder], pass->core, tag);
	*holder = pass->core->position;
}

static void note_fill(const struct pass *pass, uint64_t tag)
{
	uint32_t *holder = SPARSE_AT(&pass->hierarchy->holders, uint32_t, 0, tag);

	if (*holder == pass->core->position || *holder == MANY_HOLDERS)
		return;

	const struct core *other = pass->hierarchy->active->pdata[*holder];

	*holder = pass->core->position;
	for (enum level level = LEVEL_L1D; level <= LEVEL_L4; level++) {
		const struct store *store = other->stores[level];

		if (store && store != pass->core->stores[level] && store_holds(store, tag))
			*holder = MANY_HOLDERS;
	}
}

/* After a miss in `first`, goes on through the levels behind it. */
static void descend(const struct pass *pass, enum level first, uint64_t tag,
		    struct outcome *outcome)
{
	bool tlb = level_is_tlb(first);

	outcome->missed |= 1U << first;
	pass->hierarchy->levels[first].fills++;
	if (!tlb && pass->coherent)
		note_fill(pass, tag);
	for (enum level level = tlb ? LEVEL_STLB : LEVEL_L2; level <= (tlb ? LEVEL_STLB : LEVEL_L4);
	     level++) {
		if (!pass->core->stores[level])
			continue;
		outcome->reached |= 1U << level;
		if (store_touch(pass->core->stores[level], tag))
			break;
		outcome->missed |= 1U << level;
		pass->hierarchy->levels[level].fills++;
	}
}

/* A prefetch fills the data caches, and is neither an access nor a miss. */
static void prefetch(const struct pass *pass, uint64_t tag)
{
	if (store_holds(pass->core->stores[LEVEL_L1D], tag))
		return;
	pass->hierarchy->prefetches++;
	if (pass->coherent)
		note_fill(pass, tag);
	for (enum level level = LEVEL_L1D; level <= LEVEL_L4; level++)
		if (pass->core->stores[level] && store_access(pass->core->stores[level], tag))
			break;
}

/* `object` is NULL for a fetch. */
static void blame(const struct pass *pass, const struct tracerd_instruction *instruction,
		  struct misses *object, struct outcome outcome)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	struct misses *code =
		DENSE_AT(&hierarchy->by_instruction, struct misses, instruction->index);

	*DENSE_AT(&hierarchy->instructions, const void *, instruction->index) = instruction;
	for (unsigned reached = outcome.reached; reached; reached &= reached - 1)
		hierarchy->levels[__builtin_ctz(reached)].accesses++;
	for (unsigned missed = outcome.missed; missed; missed &= missed - 1) {
		enum level level = __builtin_ctz(missed);

		hierarchy->levels[level].misses++;
		pass->thread->at[level]++;
		code->at[level]++;
		if (object)
			object->at[level]++;
	}
}

static void blame_data(const struct pass *pass, const struct tracerd_record *access,
		       struct outcome outcome)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	uint32_t object = hierarchy->locate(hierarchy->context, pass->batch, access);

	blame(pass, access->instruction, DENSE_AT(&hierarchy->by_object, struct misses, object),
	      outcome);
}

static inline uint64_t tag_of(const struct pass *pass, uint64_t number)
{
	return (number & ((UINT64_C(1) << STORE_SPACE_SHIFT) - 1)) | pass->space;
}

static inline __attribute__((always_inline)) void touch_data(const struct pass *pass, uint64_t line,
							     bool write, struct outcome *outcome)
{
	struct store *cache = pass->core->stores[LEVEL_L1D], *tlb = pass->core->stores[LEVEL_DTLB];
	uint64_t tag = tag_of(pass, line), page = tag_of(pass, line >> pass->to_page);

	if (tlb && !store_touch(tlb, page))
		descend(pass, LEVEL_DTLB, page, outcome);
	if (pass->coherent && write)
		note_write(pass, tag);
	if (store_touch(cache, tag))
		return;
	descend(pass, LEVEL_L1D, tag, outcome);
	if (pass->hierarchy->layout->prefetch)
		prefetch(pass, tag + 1);
}

/* Returns how many accesses it counts as: one, or if it is longer than a line, one for each. */
static uint64_t access_lines(const struct pass *pass, const struct tracerd_record *access,
			     uint64_t first, uint64_t last)
{
	bool each = access->size > pass->hierarchy->layout->line_size;
	struct outcome outcome = {0};

	for (uint64_t line = first; line <= last; line++) {
		touch_data(pass, line, access->kind == TRACERD_WRITE, &outcome);
		if (outcome.missed && (each || line == last)) {
			blame_data(pass, access, outcome);
			outcome = (struct outcome){0};
		}
	}
	return each && first < last ? last - first + 1 : 1;
}

static inline uint64_t access_data(const struct pass *pass, const struct tracerd_record *access)
{
	uint64_t first = access->address >> pass->line_shift;
	uint64_t last = (access->address + access->size - 1) >> pass->line_shift;
	struct outcome outcome = {0};

	if (G_UNLIKELY(first != last))
		return access_lines(pass, access, first, last);
	touch_data(pass, first, access->kind == TRACERD_WRITE, &outcome);
	if (outcome.missed)
		blame_data(pass, access, outcome);
	return 1;
}

/* Running on within a line, or jumping within it, is no new fetch. */
static inline __attribute__((always_inline)) void
fetch(const struct pass *pass, struct progress *progress, const struct step *step)
{
	struct store *cache = pass->core->stores[LEVEL_L1I], *tlb = pass->core->stores[LEVEL_ITLB];
	uint64_t tag = tag_of(pass, step->line), page = tag_of(pass, step->line >> pass->to_page);
	struct outcome outcome = {0};

	if (step->line == progress->line)
		return;
	progress->line = step->line;
	progress->fetches++;
	if (tlb && !store_touch(tlb, page))
		descend(pass, LEVEL_ITLB, page, &outcome);
	if (cache && !store_touch(cache, tag))
		descend(pass, LEVEL_L1I, tag, &outcome);
	if (outcome.missed)
		blame(pass, step->instruction, NULL, outcome);
}

/* A block goes on through direct jumps and calls, so its lines need not be adjacent. */
static struct step *plan_route(const struct tracerd_instruction *const *instructions,
			       uint32_t count, unsigned shift)
{
	GArray *route = g_array_new(false, false, sizeof(struct step));
	struct step step = {.line = UINT64_MAX};

	for (uint32_t i = 0; i < count; i++) {
		uint64_t pc = instructions[i]->pc,
			 last = (pc + instructions[i]->length - 1) >> shift;

		for (uint64_t line = pc >> shift; line <= last; line++) {
			if (line == step.line)
				continue;
			step = (struct step){line, instructions[i], i};
			g_array_append_val(route, step);
		}
	}
	g_array_append_vals(route, &(struct step){.position = UINT64_MAX}, 1);
	return (struct step *)g_array_free(route, false);
}

static inline __attribute__((always_inline)) void
fetch_run(const struct pass *pass, struct progress *progress, const struct tracerd_record *run)
{
	struct step **route = DENSE_AT(&pass->hierarchy->routes, struct step *, run->block->index);

	if (G_UNLIKELY(!*route))
		*route = plan_route(run->block->instructions, run->block->count, pass->line_shift);
	for (const struct step *step = *route; step->position < run->size; step++)
		fetch(pass, progress, step);
	progress->instructions += run->size;
}

static inline void count_accesses(struct hierarchy *hierarchy,
				  const struct tracerd_instruction *instruction, uint64_t accesses)
{
	struct misses *code =
		DENSE_AT(&hierarchy->by_instruction, struct misses, instruction->index);

	if (G_UNLIKELY(!code->accesses))
		*DENSE_AT(&hierarchy->instructions, const void *, instruction->index) = instruction;
	code->accesses += accesses;
}

void hierarchy_consume(struct hierarchy *hierarchy, uint32_t core,
		       const struct tracerd_batch *batch)
{
	struct pass pass = {
		.hierarchy = hierarchy,
		.core = activate(hierarchy, core),
		.batch = batch,
		.thread = DENSE_AT(&hierarchy->by_thread, struct misses, batch->thread),
		.space = (uint64_t)(batch->space % UINT16_MAX) << STORE_SPACE_SHIFT,
		.line_shift = __builtin_ctzll(hierarchy->layout->line_size),
		.to_page = __builtin_ctzll(hierarchy->layout->page_size /
					   hierarchy->layout->line_size),
	};
	struct progress progress = {
		.line = pass.core->space == pass.space ? pass.core->line : UINT64_MAX,
	};

	pass.coherent = hierarchy->layout->invalidate && hierarchy->active->len > 1;
	for (size_t i = 0; i < batch->count; i++) {
		const struct tracerd_record *record = &batch->records[i];

		if (record->kind == TRACERD_READ || record->kind == TRACERD_WRITE) {
			uint64_t count = access_data(&pass, record);

			count_accesses(hierarchy, record->instruction, count);
			progress.accesses += count;
		} else if (record->kind == TRACERD_BLOCK) {
			fetch_run(&pass, &progress, record);
		} else if (record->kind == TRACERD_PREFETCH) {
			prefetch(&pass, tag_of(&pass, record->address >> pass.line_shift));
		} else if (record->kind == TRACERD_FLUSH) {
			invalidate_all(hierarchy, NULL,
				       tag_of(&pass, record->address >> pass.line_shift));
		}
	}
	if (progress.instructions) {
		pass.core->line = progress.line;
		pass.core->space = pass.space;
	}
	hierarchy->instruction_count += progress.instructions;
	pass.thread->accesses += progress.accesses;
	hierarchy->levels[LEVEL_L1D].accesses += progress.accesses;
	hierarchy->levels[LEVEL_DTLB].accesses += progress.accesses;
	hierarchy->levels[LEVEL_L1I].accesses += progress.fetches;
	hierarchy->levels[LEVEL_ITLB].accesses += progress.fetches;
}
