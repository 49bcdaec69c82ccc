/*
 * Whatever is not a plain hit in the first level. No level affects one before it, so misses queue
 * up and pass the later levels in bulk. That lets us load each set before it is needed.
 */
#include "client/report/analyses/cache/pass.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define PREFETCH_DISTANCE 8
#define NO_OBJECT UINT32_MAX
/* In place of an access's number: a prefetch fills the data caches, but does not count. */
#define NOT_AN_ACCESS 0

struct access {
	uint64_t address, size;
	uint32_t instruction;
	bool is_write;
};

ALWAYS_INLINE void count_miss(const struct pass *pass, enum level level, const struct miss *miss)
{
	struct hierarchy *hierarchy = pass->hierarchy;

	if (G_UNLIKELY(miss->access == NOT_AN_ACCESS))
		return;
	hierarchy->levels[level].fills++;
	if (G_UNLIKELY(miss->access == hierarchy->last_missed[level]))
		return;
	hierarchy->last_missed[level] = miss->access;
	hierarchy->levels[level].misses++;
	pass->thread->at[level]++;
	DENSE_AT(&hierarchy->by_instruction, struct misses, miss->instruction)->at[level]++;
	if (miss->object != NO_OBJECT)
		DENSE_AT(&hierarchy->by_object, struct misses, miss->object)->at[level]++;
}

/* Leaves in the queue what misses here too. */
static void pass_level(const struct pass *pass, enum level level, struct miss_queue *queue)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	struct store *store = pass->core->stores[level];
	const size_t count = queue->count;
	struct miss *kept = queue->misses;

	if (!store)
		return;

	const bool is_large = store_is_large(store);

	for (size_t i = 0; is_large && i < MIN(count, PREFETCH_DISTANCE); i++)
		store_expect(store, queue->misses[i].tag);
	for (size_t i = 0; i < count; i++) {
		const struct miss *miss = &queue->misses[i];

		if (is_large && i + PREFETCH_DISTANCE < count)
			store_expect(store, miss[PREFETCH_DISTANCE].tag);
		if (miss->access != NOT_AN_ACCESS &&
		    miss->access != hierarchy->last_reached[level]) {
			hierarchy->last_reached[level] = miss->access;
			hierarchy->levels[level].accesses++;
		}
		if (store_access(store, miss->tag, ++hierarchy->now))
			continue;
		count_miss(pass, level, miss);
		*kept++ = *miss;
	}
	queue->count = kept - queue->misses;
}

void misses_settle(const struct pass *pass)
{
	struct miss_queue *lines = &pass->hierarchy->lines, *pages = &pass->hierarchy->pages;

	for (enum level level = LEVEL_L2; level <= LEVEL_L4 && lines->count; level++)
		pass_level(pass, level, lines);
	if (pages->count)
		pass_level(pass, LEVEL_STLB, pages);
	lines->count = pages->count = 0;
}

/* For a miss in a first level, of the line or page with this number. */
ALWAYS_INLINE void enqueue(const struct pass *pass, enum level level, struct miss miss,
			   uint64_t number)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	struct miss_queue *queue = level_is_tlb(level) ? &hierarchy->pages : &hierarchy->lines;

	miss.tag = tag_of(pass, number);
	count_miss(pass, level, &miss);
	if (!level_is_tlb(level) && pass->coherent)
		directory_note_fill(pass, miss.tag);
	queue->misses[queue->count++] = miss;
	if (G_UNLIKELY(queue->count == G_N_ELEMENTS(queue->misses)))
		misses_settle(pass);
}

/* A level that the core lacks passes nothing on. */
ALWAYS_INLINE bool hits(const struct pass *pass, enum level level, uint64_t number)
{
	struct store *store = pass->core->stores[level];

	return !store || store_touch(store, tag_of(pass, number), ++pass->hierarchy->now);
}

static void fetch(const struct pass *pass, uint32_t instruction, uint64_t line)
{
	struct miss miss = {0, ++pass->hierarchy->now, instruction, NO_OBJECT};

	if (!hits(pass, LEVEL_ITLB, line >> pass->to_page))
		enqueue(pass, LEVEL_ITLB, miss, line >> pass->to_page);
	if (!hits(pass, LEVEL_L1I, line))
		enqueue(pass, LEVEL_L1I, miss, line);
}

static void prefetch(const struct pass *pass, uint64_t line)
{
	struct store *cache = pass->core->stores[LEVEL_L1D];

	if (store_holds(cache, tag_of(pass, line)))
		return;
	pass->hierarchy->prefetches++;
	store_access_and_hint(cache, tag_of(pass, line), ++pass->hierarchy->now);
	enqueue(pass, LEVEL_L1D, (struct miss){.access = NOT_AN_ACCESS}, line);
}

static void flush(const struct pass *pass, uint64_t line)
{
	misses_settle(pass);
	directory_flush(pass->hierarchy, tag_of(pass, line));
}

/* Each level counts the lines that share a `number` as one access. */
ALWAYS_INLINE void touch(const struct pass *pass, const struct access *access, uint64_t number,
			 uint64_t line)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	bool tlb_hits = hits(pass, LEVEL_DTLB, line >> pass->to_page);
	bool cache_hits = hits(pass, LEVEL_L1D, line);

	if (pass->coherent && access->is_write)
		directory_note_write(pass, tag_of(pass, line));
	if (tlb_hits && cache_hits)
		return;

	struct miss miss = {0, number, access->instruction,
			    hierarchy->locate(hierarchy->context, pass->batch->space,
					      access->instruction, access->address)};

	if (!tlb_hits)
		enqueue(pass, LEVEL_DTLB, miss, line >> pass->to_page);
	if (cache_hits)
		return;
	enqueue(pass, LEVEL_L1D, miss, line);
	if (hierarchy->layout->prefetch)
		prefetch(pass, line + 1);
}

/* It counts as one access, or if it is longer than a line, as one for each. */
static G_GNUC_NO_INLINE uint64_t touch_lines(const struct pass *pass, const struct access *access,
					     uint64_t first, uint64_t last)
{
	bool each = access->size > pass->hierarchy->layout->line_size;
	uint64_t number = ++pass->hierarchy->now;

	for (uint64_t line = first; line <= last; line++)
		touch(pass, access, each ? ++pass->hierarchy->now : number, line);
	return each && first < last ? last - first + 1 : 1;
}

/* Returns how many accesses it counts as. */
ALWAYS_INLINE uint64_t read_or_write(const struct pass *pass, const struct access *access)
{
	uint64_t first = access->address >> pass->line_shift;
	uint64_t last = (access->address + access->size - 1) >> pass->line_shift;

	if (G_UNLIKELY(first != last))
		return touch_lines(pass, access, first, last);
	touch(pass, access, ++pass->hierarchy->now, first);
	return 1;
}

static G_GNUC_NO_INLINE void take_operand(const struct pass *pass, const struct step *step,
					  const uint64_t *values)
{
	struct tracerd_record records[INSTRUCTION_MAX_ACCESSES];
	size_t count = block_operand_expand(step->operand, values, records);
	uint64_t accesses = 0;

	for (const struct tracerd_record *record = records; record < records + count; record++) {
		struct access access = {record->address, record->size, step->instruction,
					record->kind == TRACERD_WRITE};

		if (record->kind == TRACERD_PREFETCH)
			prefetch(pass, record->address >> pass->line_shift);
		else if (record->kind == TRACERD_FLUSH)
			flush(pass, record->address >> pass->line_shift);
		else
			accesses += read_or_write(pass, &access);
	}
	DENSE_AT(&pass->hierarchy->by_instruction, struct misses, step->instruction)->accesses +=
		accesses;
	count_accesses(pass, accesses);
}

void misses_take_step(const struct pass *pass, const struct step *step, const uint64_t *values)
{
	if (step->action == ACTION_FETCH)
		fetch(pass, step->instruction, step->offset >> pass->line_shift);
	else if (step->action == ACTION_OTHER)
		take_operand(pass, step, values);
	else
		read_or_write(pass,
			      &(struct access){step_address(step, values), step->last + 1,
					       step->instruction, step->action == ACTION_WRITE});
}
