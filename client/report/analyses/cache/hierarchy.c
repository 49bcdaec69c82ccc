#include "client/report/analyses/cache/pass.h"
#include "proto/reader.h"

/* No line begins there. */
#define NO_FETCH UINT64_MAX
/* Lines of 64 bytes, and pages of 64 lines. */
#define USUAL_SHIFT 6
/* No factor of the number of spaces that a tag can tell apart. */
#define SPACES_FORGOTTEN 1021
#define RUNS_AT_ONCE 128
#define ALWAYS_INLINE static inline __attribute__((always_inline))

struct run {
	struct plan *plan;
	const uint64_t *values;
};

struct hierarchy *hierarchy_new(const struct layout *layout, bool with_threads)
{
	struct hierarchy *hierarchy = SCOPE_NEW(struct hierarchy, 1);

	*hierarchy = (struct hierarchy){
		.layout = layout,
		.stores = SCOPE_NEW(struct store *, layout->units->len),
		.cores = SCOPE_NEW(struct core, layout->cores->len),
		.active = SCOPE_POINTERS(),
		.nothing = store_new(1, 1, POLICY_LRU),
		.planner = {.line_size = layout->line_size, .page_size = layout->page_size},
	};
	sparse_init(&hierarchy->directory, sizeof(uint32_t), "the table of cache lines");
	outer_start(&hierarchy->sides[SIDE_CACHES].outer, layout, LEVEL_L1I, with_threads);
	outer_start(&hierarchy->sides[SIDE_TLBS].outer, layout, LEVEL_ITLB, with_threads);
	return hierarchy;
}

static struct core *activate(struct hierarchy *hierarchy, uint32_t index)
{
	static const enum level first_levels[] = {LEVEL_L1I, LEVEL_L1D, LEVEL_ITLB, LEVEL_DTLB};
	const struct layout *layout = hierarchy->layout;
	struct core *core = &hierarchy->cores[index];

	if (core->stores[LEVEL_L1D])
		return core;
	core->is_lru = true;
	for (size_t i = 0; i < G_N_ELEMENTS(first_levels); i++) {
		enum level level = first_levels[i];
		const struct unit *unit = layout_unit(layout, index, level);

		if (!unit)
			continue;

		struct store **store =
			&hierarchy->stores[unit - (struct unit *)layout->units->data];
		uint32_t ways = layout_ways(layout, unit);

		if (!*store)
			*store = store_new(layout_entries(layout, unit) / ways, ways, unit->policy);
		core->stores[level] = *store;
		core->is_lru &= unit->policy == POLICY_LRU;
	}
	for (enum side side = 0; side < SIDES; side++)
		core->outers[side] = outer_core_new(&hierarchy->sides[side].outer, index);
	core->fetched = NO_FETCH;
	core->position = hierarchy->active->len;
	g_ptr_array_add(hierarchy->active, core);
	return core;
}

static G_GNUC_NO_INLINE struct plan *add_plan(struct hierarchy *hierarchy,
					      const struct tracerd_record *run)
{
	struct block layout;

	hierarchy->describe(run->block, &layout);
	for (size_t i = 0; i < run->size; i++)
		*DENSE_AT(&hierarchy->instructions, const void *,
			  run->block->instructions[i]->index) = run->block->instructions[i];
	return *DENSE_AT(&hierarchy->plans, struct plan *, record_path(run)) =
		       planner_add(&hierarchy->planner, run->block, &layout, run->size);
}

/* A large program's plans are not in the real cache. A loop this short loads many at once. */
static size_t find_plans(struct hierarchy *hierarchy, const struct tracerd_record *records,
			 size_t count, struct run *runs)
{
	struct run *out = runs;

	for (const struct tracerd_record *record = records; record < records + count; record++) {
		if (G_UNLIKELY(record->kind != TRACERD_BLOCK))
			continue;

		struct plan *plan =
			*DENSE_AT(&hierarchy->plans, struct plan *, record_path(record));

		if (G_UNLIKELY(!plan))
			plan = add_plan(hierarchy, record);
		__builtin_prefetch(plan);
		__builtin_prefetch(&plan->fetch[3]);
		*out++ = (struct run){plan, record_values(record)};
	}
	return out - runs;
}

/* What the hot loops need in registers. */
struct probe {
	const struct store *cache, *tlb;
	uint64_t space;
	unsigned line_shift, to_page;
};

static inline const struct store *probed(const struct pass *pass, enum level level)
{
	const struct store *store = pass->core->stores[level];

	return store && pass->core->is_lru && !pass->hierarchy->addressing
		       ? store
		       : pass->hierarchy->nothing;
}

ALWAYS_INLINE void take_fetches(const struct pass *pass, struct probe probe,
				const struct fetch *first, const struct fetch *end, uint64_t *now)
{
	for (const struct fetch *fetch = first; fetch < end; fetch++) {
		uint64_t *in_cache = probe.cache->hints[fetch->hint];
		uint64_t page = fetch->line >> probe.to_page;
		bool hits = *in_cache == (fetch->line ^ probe.space);

		/* The same page again would change nothing. */
		if (G_LIKELY(hits) && (fetch == first || !fetch->is_in_same_page)) {
			uint64_t *in_tlb = store_hint(probe.tlb, page);

			hits = *in_tlb == (page ^ probe.space);
			if (G_LIKELY(hits))
				store_refresh(in_tlb, ++*now);
		}
		if (G_LIKELY(hits)) {
			store_refresh(in_cache, ++*now);
			continue;
		}
		pass->hierarchy->now = *now;
		misses_fetch(pass, fetch);
		*now = pass->hierarchy->now;
	}
}

ALWAYS_INLINE bool is_in_one_line(const struct step *step, uint64_t address, unsigned line_shift)
{
	int64_t line_size = INT64_C(1) << line_shift, into = (int64_t)(address & (line_size - 1));

	if (line_size == STEP_MAX_SIZE)
		return (int8_t)into <= step->room;
	return step->room >= 0 && into + STEP_MAX_SIZE - step->room <= line_size;
}

/*
 * The hot loop. A step that lies within a line, and has a good hint in both the cache and the TLB,
 * needs only the time written in the two. The constant arguments make a version for each case.
 */
ALWAYS_INLINE void take_steps(const struct pass *pass, struct probe probe, const struct run *run,
			      uint64_t *now, bool coherent)
{
	const struct step *step = plan_steps(run->plan), *end = step + run->plan->steps;
	const uint64_t *values = run->values;

	for (; step < end; step++) {
		uint64_t address = step_address(step, values);
		uint64_t line = address >> probe.line_shift, page = line >> probe.to_page;
		uint64_t *in_cache = store_hint(probe.cache, line);
		uint64_t *in_tlb = store_hint(probe.tlb, page);

		if (G_UNLIKELY(*in_cache != (line ^ probe.space) ||
			       *in_tlb != (page ^ probe.space) ||
			       !is_in_one_line(step, address, probe.line_shift))) {
			pass->hierarchy->now = *now;
			misses_take_step(pass, step, values);
			*now = pass->hierarchy->now;
			continue;
		}
		store_refresh(in_cache, ++*now);
		store_refresh(in_tlb, *now);
		if (coherent && step->action != ACTION_READ)
			directory_note_write(pass, line ^ probe.space);
	}
}

ALWAYS_INLINE void take_runs(const struct pass *pass, const struct run *runs, size_t count,
			     bool coherent, struct probe data)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	uint64_t fetched = pass->core->space == pass->space ? pass->core->fetched : NO_FETCH;
	uint64_t now = hierarchy->now, accesses = 0, repeats = 0;
	struct probe code = data;

	code.cache = probed(pass, LEVEL_L1I);
	code.tlb = probed(pass, LEVEL_ITLB);
	data.cache = probed(pass, LEVEL_L1D);
	data.tlb = probed(pass, LEVEL_DTLB);
	for (const struct run *run = runs; run < runs + count; run++) {
		struct plan *plan = run->plan;
		/* Running on within a line, or jumping within it, is no new fetch. */
		size_t repeat = plan->fetch[0].line == fetched;

		plan->runs++;
		repeats += repeat;
		accesses += plan->accesses;
		fetched = plan->fetch[plan->fetches - 1].line;
		take_fetches(pass, code, plan->fetch + repeat, plan->fetch + plan->fetches, &now);
		take_steps(pass, data, run, &now, coherent);
	}
	if (count) {
		pass->core->fetched = fetched;
		pass->core->space = pass->space;
	}
	hierarchy->now = now;
	hierarchy->repeated_fetches += repeats;
	count_accesses(pass, accesses);
}

static void take_records(const struct pass *pass, const struct tracerd_record *records,
			 size_t count)
{
	struct run runs[RUNS_AT_ONCE];

	count = find_plans(pass->hierarchy, records, count, runs);
#define TAKE_RUNS(coherent, ...) \
	take_runs(pass, runs, count, coherent, (struct probe){NULL, NULL, __VA_ARGS__})
	if (pass->line_shift != USUAL_SHIFT || pass->to_page != USUAL_SHIFT)
		TAKE_RUNS(pass->coherent, pass->space, pass->line_shift, pass->to_page);
	else if (pass->coherent)
		TAKE_RUNS(true, pass->space, USUAL_SHIFT, USUAL_SHIFT);
	else if (pass->space)
		TAKE_RUNS(false, pass->space, USUAL_SHIFT, USUAL_SHIFT);
	else
		TAKE_RUNS(false, 0, USUAL_SHIFT, USUAL_SHIFT);
}

static void switch_to(struct hierarchy *hierarchy, const struct core *core, uint32_t thread)
{
	if (core == hierarchy->present && thread == hierarchy->present_thread)
		return;
	hierarchy->present = core;
	hierarchy->present_thread = thread;
	for (enum side side = 0; side < SIDES; side++)
		outer_post(&hierarchy->sides[side].outer,
			   (struct errand){.core = core->outers[side],
					   .thread = thread,
					   .kind = ERRAND_SWITCH});
}

void hierarchy_consume(struct hierarchy *hierarchy, uint32_t core,
		       const struct tracerd_batch *batch)
{
	struct pass pass = {
		.hierarchy = hierarchy,
		.core = activate(hierarchy, core),
		.batch = batch,
		.thread = DENSE_AT(&hierarchy->counts.by_thread, struct misses, batch->thread),
		.space = (hierarchy->first_space + batch->space) % UINT16_MAX << TAG_SPACE_SHIFT,
		.line_shift = __builtin_ctzll(hierarchy->layout->line_size),
		.to_page = __builtin_ctzll(hierarchy->layout->page_size) -
			   __builtin_ctzll(hierarchy->layout->line_size),
	};

	pass.physical_space = (UINT16_MAX - hierarchy->first_space % UINT16_MAX) << TAG_SPACE_SHIFT;
	pass.coherent = hierarchy->layout->invalidate && hierarchy->active->len > 1;
	switch_to(hierarchy, pass.core, batch->thread);
	for (size_t done = 0; done < batch->count; done += RUNS_AT_ONCE)
		take_records(&pass, batch->records + done, MIN(batch->count - done, RUNS_AT_ONCE));
}

static void count_runs(struct hierarchy *hierarchy, struct plan *plan)
{
	hierarchy->instruction_count += plan->runs * plan->instructions;
	hierarchy->counts.levels[LEVEL_L1I].accesses += plan->runs * plan->fetches;
	FOR_EACH_ITEM (const struct step, step, plan_steps(plan), plan->steps)
		if (step->action != ACTION_OTHER)
			DENSE_AT(&hierarchy->counts.by_instruction, struct misses,
				 step->instruction)
				->accesses += plan->runs * (step->action == ACTION_MODIFY ? 2 : 1);
	plan->runs = 0;
}

void hierarchy_finish(struct hierarchy *hierarchy)
{
	struct plan *const *plans = hierarchy->plans.items;

	for (enum side side = 0; side < SIDES; side++)
		outer_finish(&hierarchy->sides[side].outer, &hierarchy->counts);
	for (size_t i = 0; i < hierarchy->plans.count; i++)
		if (plans[i] && plans[i]->runs)
			count_runs(hierarchy, plans[i]);
	hierarchy->counts.levels[LEVEL_L1I].accesses -= hierarchy->repeated_fetches;
	hierarchy->repeated_fetches = 0;
	hierarchy->counts.levels[LEVEL_ITLB].accesses =
		hierarchy->counts.levels[LEVEL_L1I].accesses;
}

void hierarchy_forget(struct hierarchy *hierarchy)
{
	hierarchy->first_space += SPACES_FORGOTTEN;
	sparse_empty(&hierarchy->directory);
}
