#include "client/report/cache/hierarchy.h"

#define MANY_HOLDERS UINT32_MAX

struct core {
	struct store *stores[LEVEL_COUNT];
	uint32_t position; /* in hierarchy.active */
	uint64_t next_pc;  /* where the last run of instructions ended */
};

/* One batch on its way through a core. */
struct pass {
	struct hierarchy *hierarchy;
	struct core *core;
	const struct tracerd_batch *batch;
	struct misses *thread;
	uint64_t space; /* as it stands in a tag */
	bool coherent;	/* there are other cores to keep in step */
};

struct hierarchy *hierarchy_new(const struct layout *layout)
{
	struct hierarchy *hierarchy = g_new(struct hierarchy, 1);

	*hierarchy = (struct hierarchy){
		.layout = layout,
		.line_shift = __builtin_ctzll(layout->line_size),
		.page_shift = __builtin_ctzll(layout->page_size),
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

/* After a miss in `first`, goes on through the levels behind it. Returns a bit for each miss. */
static unsigned descend(const struct pass *pass, enum level first, uint64_t tag)
{
	bool tlb = level_is_tlb(first);
	unsigned missed = 1U << first;

	if (!tlb && pass->coherent)
		note_fill(pass, tag);
	for (enum level level = tlb ? LEVEL_STLB : LEVEL_L2; level <= (tlb ? LEVEL_STLB : LEVEL_L4);
	     level++) {
		if (!pass->core->stores[level])
			continue;
		pass->hierarchy->levels[level].accesses++;
		if (store_access(pass->core->stores[level], tag))
			break;
		missed |= 1U << level;
	}
	return missed;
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
		  struct misses *object, unsigned missed)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	struct misses *code =
		DENSE_AT(&hierarchy->by_instruction, struct misses, instruction->index);

	*DENSE_AT(&hierarchy->instructions, const void *, instruction->index) = instruction;
	for (; missed; missed &= missed - 1) {
		enum level level = __builtin_ctz(missed);

		hierarchy->levels[level].misses++;
		pass->thread->at[level]++;
		code->at[level]++;
		if (object)
			object->at[level]++;
	}
}

static void miss_data(const struct pass *pass, const struct tracerd_record *access,
		      enum level first, uint64_t tag)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	uint32_t object = hierarchy->locate(hierarchy->context, pass->batch, access);

	blame(pass, access->instruction, DENSE_AT(&hierarchy->by_object, struct misses, object),
	      descend(pass, first, tag));
	if (first == LEVEL_L1D && hierarchy->layout->prefetch)
		prefetch(pass, tag + 1);
}

static inline uint64_t tag_of(const struct pass *pass, uint64_t number)
{
	return (number & ((UINT64_C(1) << STORE_SPACE_SHIFT) - 1)) | pass->space;
}

/* Returns how many lines it touched. */
static inline uint64_t access_data(const struct pass *pass, const struct tracerd_record *access)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	struct store *cache = pass->core->stores[LEVEL_L1D], *tlb = pass->core->stores[LEVEL_DTLB];
	unsigned line_shift = hierarchy->line_shift, to_page = hierarchy->page_shift - line_shift;
	uint64_t first = access->address >> line_shift;
	uint64_t last = (access->address + access->size - 1) >> line_shift;

	for (uint64_t line = first; line <= last; line++) {
		uint64_t tag = tag_of(pass, line), page = tag_of(pass, line >> to_page);

		if (tlb && !store_touch(tlb, page))
			miss_data(pass, access, LEVEL_DTLB, page);
		if (pass->coherent && access->kind == TRACERD_WRITE)
			note_write(pass, tag);
		if (!store_touch(cache, tag))
			miss_data(pass, access, LEVEL_L1D, tag);
	}
	return last < first ? 0 : last - first + 1;
}

static void miss_code(const struct pass *pass, const struct tracerd_instruction *const *run,
		      size_t count, uint64_t line, enum level first, uint64_t tag)
{
	uint64_t start = line << pass->hierarchy->line_shift;

	while (count > 1 && (*run)->pc + (*run)->length <= start)
		run++, count--;
	blame(pass, *run, NULL, descend(pass, first, tag));
}

/* Returns how many lines it fetched. Falling through within a line is no new fetch. */
static inline uint64_t fetch(const struct pass *pass, const struct tracerd_instruction *const *run,
			     uint64_t start, size_t count)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	struct store *cache = pass->core->stores[LEVEL_L1I], *tlb = pass->core->stores[LEVEL_ITLB];
	unsigned line_shift = hierarchy->line_shift, to_page = hierarchy->page_shift - line_shift;
	uint64_t end = run[count - 1]->pc + run[count - 1]->length;
	uint64_t first = start == pass->core->next_pc ? ((start - 1) >> line_shift) + 1
						      : start >> line_shift;
	uint64_t line = first;

	hierarchy->instruction_count += count;
	pass->core->next_pc = end;
	for (; line <= (end - 1) >> line_shift; line++) {
		uint64_t tag = tag_of(pass, line), page = tag_of(pass, line >> to_page);

		if (tlb && !store_touch(tlb, page))
			miss_code(pass, run, count, line, LEVEL_ITLB, page);
		if (cache && !store_touch(cache, tag))
			miss_code(pass, run, count, line, LEVEL_L1I, tag);
	}
	return line - first;
}

static inline void count_touches(struct hierarchy *hierarchy,
				 const struct tracerd_instruction *instruction, uint64_t touches)
{
	struct misses *code =
		DENSE_AT(&hierarchy->by_instruction, struct misses, instruction->index);

	if (G_UNLIKELY(!code->touches))
		*DENSE_AT(&hierarchy->instructions, const void *, instruction->index) = instruction;
	code->touches += touches;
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
	};
	uint64_t touches = 0, fetches = 0;

	pass.coherent = hierarchy->layout->invalidate && hierarchy->active->len > 1;
	for (size_t i = 0; i < batch->count; i++) {
		const struct tracerd_record *record = &batch->records[i];

		if (record->kind == TRACERD_READ || record->kind == TRACERD_WRITE) {
			uint64_t lines = access_data(&pass, record);

			count_touches(hierarchy, record->instruction, lines);
			touches += lines;
		} else if (record->kind == TRACERD_BLOCK && record->size) {
			fetches += fetch(&pass, record->block->instructions, record->address,
					 record->size);
		} else if (record->kind == TRACERD_INSTR) {
			fetches += fetch(&pass, &record->instruction, record->address, 1);
		} else if (record->kind == TRACERD_PREFETCH) {
			prefetch(&pass, tag_of(&pass, record->address >> hierarchy->line_shift));
		} else if (record->kind == TRACERD_FLUSH) {
			invalidate_all(hierarchy, NULL,
				       tag_of(&pass, record->address >> hierarchy->line_shift));
		}
	}
	pass.thread->touches += touches;
	hierarchy->levels[LEVEL_L1D].accesses += touches;
	hierarchy->levels[LEVEL_DTLB].accesses += touches;
	hierarchy->levels[LEVEL_L1I].accesses += fetches;
	hierarchy->levels[LEVEL_ITLB].accesses += fetches;
}
