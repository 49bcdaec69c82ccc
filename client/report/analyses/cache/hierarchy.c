#include "client/report/analyses/cache/pass.h"
#include "proto/reader.h"

/* No line begins there. */
#define NO_FETCH UINT64_MAX
/* Lines of 64 bytes, and pages of 64 lines. */
#define USUAL_SHIFT 6
#define RUNS_AT_ONCE 128

struct run {
	struct plan *plan;
	const uint64_t *values;
};

struct hierarchy *hierarchy_new(const struct layout *layout)
{
	struct hierarchy *hierarchy = SCOPE_NEW(struct hierarchy, 1);

	*hierarchy = (struct hierarchy){
		.layout = layout,
		.stores = SCOPE_NEW(struct store *, layout->units->len),
		.cores = SCOPE_NEW(struct core, layout->cores->len),
		.active = SCOPE_POINTERS(),
		.nothing = store_new(1, 1, POLICY_LRU),
		.planner.line_size = layout->line_size,
	};
	sparse_init(&hierarchy->directory, sizeof(uint32_t), "the table of cache lines");
	return hierarchy;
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
		__builtin_prefetch(&plan->step[3]);
		*out++ = (struct run){plan, record_values(record)};
	}
	return out - runs;
}

/*
 * The hot loop. A step that lies within a line, and has a good hint in both the cache and the TLB,
 * needs only the time written in the two. The constant arguments make a version for each case.
 */
static inline __attribute__((always_inline)) void
take_steps(const struct pass *pass, struct plan *plan, size_t first, const uint64_t *values,
	   uint64_t *now, bool coherent, unsigned line_shift, unsigned to_page)
{
	const struct step *end = plan->step + plan->steps;
	const uint64_t space = pass->space;

	for (const struct step *step = plan->step + first; step < end; step++) {
		uint64_t address = step_address(step, values);
		uint64_t line = address >> line_shift, page = line >> to_page;
		uint64_t *in_cache = store_hint(pass->caches[step->action], line);
		uint64_t *in_tlb = store_hint(pass->tlbs[step->action], page);

		if (G_UNLIKELY(*in_cache != (line ^ space) || *in_tlb != (page ^ space) ||
			       line != (address + step->last) >> line_shift)) {
			pass->hierarchy->now = *now;
			misses_take_step(pass, step, values);
			*now = pass->hierarchy->now;
			continue;
		}
		store_refresh(in_cache, ++*now);
		store_refresh(in_tlb, *now);
		if (coherent && step->action == ACTION_WRITE)
			directory_note_write(pass, line ^ space);
	}
}

static inline __attribute__((always_inline)) void take_runs(const struct pass *pass,
							    const struct run *runs, size_t count,
							    bool coherent, unsigned line_shift,
							    unsigned to_page)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	uint64_t fetched = pass->core->space == pass->space ? pass->core->fetched : NO_FETCH;
	uint64_t now = hierarchy->now, accesses = 0, repeats = 0;

	for (const struct run *run = runs; run < runs + count; run++) {
		struct plan *plan = run->plan;
		/* Running on within a line, or jumping within it, is no new fetch. */
		size_t repeat = plan->step[0].offset == fetched;

		plan->runs++;
		repeats += repeat;
		accesses += plan->accesses;
		fetched = plan->step[plan->fetches - 1].offset;
		take_steps(pass, plan, repeat, run->values, &now, coherent, line_shift, to_page);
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
	if (pass->line_shift != USUAL_SHIFT || pass->to_page != USUAL_SHIFT)
		take_runs(pass, runs, count, pass->coherent, pass->line_shift, pass->to_page);
	else if (pass->coherent)
		take_runs(pass, runs, count, true, USUAL_SHIFT, USUAL_SHIFT);
	else
		take_runs(pass, runs, count, false, USUAL_SHIFT, USUAL_SHIFT);
}

static const struct store *first_level(const struct pass *pass, enum action action, enum level code,
				       enum level data)
{
	const struct store *store = pass->core->stores[action == ACTION_FETCH ? code : data];

	return store && action != ACTION_OTHER ? store : pass->hierarchy->nothing;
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
		.to_page = __builtin_ctzll(hierarchy->layout->page_size) -
			   __builtin_ctzll(hierarchy->layout->line_size),
	};

	pass.coherent = hierarchy->layout->invalidate && hierarchy->active->len > 1;
	for (enum action action = 0; action < ACTION_COUNT; action++) {
		pass.caches[action] = first_level(&pass, action, LEVEL_L1I, LEVEL_L1D);
		pass.tlbs[action] = first_level(&pass, action, LEVEL_ITLB, LEVEL_DTLB);
	}
	for (size_t done = 0; done < batch->count; done += RUNS_AT_ONCE)
		take_records(&pass, batch->records + done, MIN(batch->count - done, RUNS_AT_ONCE));
	misses_settle(&pass);
}

static void count_runs(struct hierarchy *hierarchy, struct plan *plan)
{
	hierarchy->instruction_count += plan->runs * plan->instructions;
	hierarchy->levels[LEVEL_L1I].accesses += plan->runs * plan->fetches;
	for (const struct step *step = plan->step; step < plan->step + plan->steps; step++)
		if (step->action == ACTION_READ || step->action == ACTION_WRITE)
			DENSE_AT(&hierarchy->by_instruction, struct misses, step->instruction)
				->accesses += plan->runs;
}

void hierarchy_finish(struct hierarchy *hierarchy)
{
	struct plan *const *plans = hierarchy->plans.items;

	for (size_t i = 0; i < hierarchy->plans.count; i++)
		if (plans[i])
			count_runs(hierarchy, plans[i]);
	hierarchy->levels[LEVEL_L1I].accesses -= hierarchy->repeated_fetches;
	hierarchy->levels[LEVEL_ITLB].accesses = hierarchy->levels[LEVEL_L1I].accesses;
}
