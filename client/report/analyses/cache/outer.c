#include "client/report/analyses/cache/outer.h"

#include "client/report/analyses/cache/ranked.h"

/* Waking a thread takes microseconds, so a parcel must be much more work than that. */
#define PARCEL_ERRANDS 16384
#define PARCELS 4
#define PREFETCH_DISTANCE 8
/* With more lines than this, a simulated cache is too large for a real second-level one. */
#define LARGE_LINES 16384
/* The first level's two, for code and data, and those behind them. */
#define SLOTS (LEVEL_L4 + 1)
#define FIRST_OUTER_SLOT 2

struct parcel {
	size_t count;
	struct errand errands[PARCEL_ERRANDS + PREFETCH_DISTANCE];
};

/* One cache, in the form that suits its policy. */
struct stage {
	struct ranked *ranked;
	struct store *store;
	size_t slot; /* 0 ends a list */
};

struct outer_core {
	struct stage stages[SLOTS - FIRST_OUTER_SLOT + 1];
	const struct ranked *large;
	uint32_t position;
};

struct slot_misses {
	uint64_t at[SLOTS];
};

struct outer_work {
	/* The poster's. */
	const struct layout *layout;
	enum level first, last;
	struct stage *units;
	uint32_t cores_made;
	struct parcel *filling;
	GThreadPool *runner; /* or NULL */
	GAsyncQueue *empty;

	/* The runner's. */
	_Alignas(64) const struct outer_core *core;
	struct slot_misses *thread;
	struct dense cores; /* pointers, by position */
	uint32_t core_count;
	unsigned counted; /* a bit for each slot at which the latest access has missed */
	uint64_t now;
	struct level_counts levels[SLOTS];
	struct dense by_instruction, by_object, by_thread; /* NO_OBJECT is the first object */
};

static inline bool hits(struct outer_work *work, const struct stage *stage, uint64_t tag)
{
	return G_LIKELY(stage->ranked) ? ranked_access(stage->ranked, tag)
				       : store_access(stage->store, tag, ++work->now);
}

static inline void follow_miss(struct outer_work *work, const struct errand *miss)
{
	struct slot_misses *instruction =
		DENSE_AT(&work->by_instruction, struct slot_misses, miss->instruction);
	struct slot_misses *object =
		DENSE_AT(&work->by_object, struct slot_misses, (uint32_t)(miss->object + 1));
	struct slot_misses left_out = {0};
	unsigned before = miss->continues ? work->counted : 0, counted = before;
	size_t slot = miss->kind;

	if (G_UNLIKELY(miss->object == NO_OBJECT && miss->kind == ERRAND_DATA_MISS))
		instruction = &left_out;
	for (const struct stage *stage = work->core->stages;; stage++) {
		uint64_t is_new = ~before >> slot & 1;

		counted |= 1U << slot;
		work->levels[slot].fills++;
		instruction->at[slot] += is_new;
		object->at[slot] += is_new;
		work->thread->at[slot] += is_new;
		slot = stage->slot;
		if (!slot)
			break;
		work->levels[slot].accesses += is_new;
		if (hits(work, stage, miss->tag))
			break;
	}
	work->counted = counted;
}

static bool is_used_by(const struct outer_core *core, const struct stage *stage)
{
	for (const struct stage *own = core->stages; own->slot; own++)
		if (own->ranked == stage->ranked && own->store == stage->store)
			return true;
	return false;
}

static void invalidate(struct outer_work *work, uint32_t position, const struct errand *errand)
{
	const struct outer_core *core = *DENSE_AT(&work->cores, const void *, position);

	for (const struct stage *stage = core->stages; stage->slot; stage++)
		if (errand->kind == ERRAND_FLUSH || !is_used_by(work->core, stage))
			work->levels[stage->slot].invalidations +=
				stage->ranked ? ranked_invalidate(stage->ranked, errand->tag)
					      : store_invalidate(stage->store, errand->tag);
}

static G_GNUC_NO_INLINE void run_other(struct outer_work *work, const struct errand *errand)
{
	if (errand->kind == ERRAND_SWITCH) {
		work->core = errand->core;
		work->thread = DENSE_AT(&work->by_thread, struct slot_misses, errand->thread);
		*DENSE_AT(&work->cores, const void *, errand->core->position) = errand->core;
		work->core_count = MAX(work->core_count, errand->core->position + 1);
	} else if (errand->kind == ERRAND_PREFETCH) {
		for (const struct stage *stage = work->core->stages;
		     stage->slot && !hits(work, stage, errand->tag);)
			stage++;
	} else if (errand->holder != EVERY_CORE) {
		invalidate(work, errand->holder, errand);
	} else {
		for (uint32_t position = 0; position < work->core_count; position++)
			invalidate(work, position, errand);
	}
}

static void run_parcel(void *pointer, void *context)
{
	struct outer_work *work = context;
	struct parcel *parcel = pointer;

	FOR_EACH_ITEM (const struct errand, errand, parcel->errands, parcel->count) {
		if (G_UNLIKELY(errand->kind > ERRAND_DATA_MISS)) {
			run_other(work, errand);
			continue;
		}
		if (work->core->large)
			ranked_expect(work->core->large, errand[PREFETCH_DISTANCE].tag);
		follow_miss(work, errand);
	}
	g_async_queue_push(work->empty, parcel);
}

static void take_parcel(struct outer *outer)
{
	outer->work->filling = g_async_queue_pop(outer->work->empty);
	outer->next = outer->work->filling->errands;
	outer->end = outer->next + PARCEL_ERRANDS;
}

void outer_send(struct outer *outer)
{
	struct outer_work *work = outer->work;

	work->filling->count = outer->next - work->filling->errands;
	if (work->runner)
		g_thread_pool_push(work->runner, work->filling, NULL);
	else
		run_parcel(work->filling, work);
	take_parcel(outer);
}

/* Parcels that were sent are still run. */
static void stop(struct outer_work *work)
{
	if (work->runner)
		g_thread_pool_free(g_steal_pointer(&work->runner), false, true);
}

void outer_start(struct outer *outer, const struct layout *layout, enum level first, bool on_thread)
{
	struct outer_work *work = OWNED(memory_aligned(1, sizeof(*work), "the analysis"), g_free);
	size_t count = on_thread ? PARCELS : 1;
	struct parcel *parcels = SCOPE_NEW(struct parcel, count);

	*work = (struct outer_work){
		.layout = layout,
		.first = first,
		.last = level_is_tlb(first) ? LEVEL_STLB : LEVEL_L4,
		.units = SCOPE_NEW(struct stage, layout->units->len),
		.empty = OWNED(g_async_queue_new(), g_async_queue_unref),
	};
	/* They join the scope now, as the runner has none. */
	DENSE_AT(&work->cores, const void *, 0);
	DENSE_AT(&work->by_instruction, struct slot_misses, 0);
	DENSE_AT(&work->by_object, struct slot_misses, 0);
	DENSE_AT(&work->by_thread, struct slot_misses, 0);
	for (size_t i = 0; i < count; i++)
		g_async_queue_push(work->empty, &parcels[i]);
	if (on_thread) {
		g_autoptr(GError) error = NULL;

		work->runner = g_thread_pool_new(run_parcel, work, 1, true, &error);
		if (error)
			stop(work);
	}
	outer->work = OWNED(work, stop);
	take_parcel(outer);
}

static struct stage stage_of(struct outer_work *work, const struct unit *unit)
{
	struct stage *stage = &work->units[unit - (struct unit *)work->layout->units->data];
	uint32_t ways = layout_ways(work->layout, unit);
	uint64_t sets = layout_entries(work->layout, unit) / ways;

	if (stage->slot)
		return *stage;
	if (unit->policy == POLICY_LRU && ways <= RANKED_MAX_WAYS)
		stage->ranked = ranked_new(sets, ways);
	else
		stage->store = store_new(sets, ways, unit->policy);
	stage->slot = unit->level - work->first;
	return *stage;
}

const struct outer_core *outer_core_new(struct outer *outer, uint32_t index)
{
	struct outer_work *work = outer->work;
	struct outer_core *core = SCOPE_NEW(struct outer_core, 1);
	struct stage *stage = core->stages;

	for (enum level level = work->first + FIRST_OUTER_SLOT; level <= work->last; level++) {
		const struct unit *unit = layout_unit(work->layout, index, level);

		if (!unit)
			continue;
		*stage = stage_of(work, unit);
		if (stage->ranked && layout_entries(work->layout, unit) > LARGE_LINES)
			core->large = stage->ranked;
		stage++;
	}
	core->position = work->cores_made++;
	/* The scope frees the newest first, and the runner must end before these go. */
	OWNED(work, stop);
	return core;
}

static void add_misses(const struct outer_work *work, const struct dense *own, size_t skipped,
		       struct dense *sums)
{
	const struct slot_misses *items = own->items;

	for (size_t i = own->count; i-- > skipped;)
		for (enum level level = work->first; level <= work->last; level++)
			if (items[i].at[level - work->first])
				DENSE_AT(sums, struct misses, i - skipped)->at[level] +=
					items[i].at[level - work->first];
	memset(own->items, 0, own->count * sizeof(*items));
}

void outer_finish(struct outer *outer, struct cache_counts *sums)
{
	struct outer_work *work = outer->work;

	outer_send(outer);
	stop(work);
	for (enum level level = work->first; level <= work->last; level++) {
		struct level_counts *own = &work->levels[level - work->first];

		FOR_EACH_ITEM (struct slot_misses, thread, work->by_thread.items,
			       work->by_thread.count)
			own->misses += thread->at[level - work->first];
		add_counts(&sums->levels[level], own, sizeof(*own));
		*own = (struct level_counts){0};
	}
	add_misses(work, &work->by_instruction, 0, &sums->by_instruction);
	add_misses(work, &work->by_object, 1, &sums->by_object);
	add_misses(work, &work->by_thread, 0, &sums->by_thread);
}
