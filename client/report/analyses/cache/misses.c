/* Whatever is not a plain hit in the first level. */
#include "client/report/analyses/cache/pass.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

struct access {
	uint64_t address, size;
	uint32_t instruction;
	bool is_write;
};

/* The lines of one access share its number. */
struct miss {
	uint64_t access;
	uint32_t instruction, object;
	enum errand_kind kind;
};

/* For a miss in a first level, of the line or page with this tag. */
ALWAYS_INLINE void post(const struct pass *pass, enum side side, struct miss miss, uint64_t tag)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	uint64_t *last_missed = &hierarchy->sides[side].last_missed;

	if (side == SIDE_CACHES && pass->coherent)
		directory_note_fill(pass, tag);
	outer_post(&hierarchy->sides[side].outer, (struct errand){
							  .tag = tag,
							  .instruction = miss.instruction,
							  .object = miss.object,
							  .kind = miss.kind,
							  .continues = miss.access == *last_missed,
						  });
	if (miss.kind != ERRAND_PREFETCH)
		*last_missed = miss.access;
}

/* A level that the core lacks passes nothing on. */
ALWAYS_INLINE bool hits(const struct pass *pass, enum level level, uint64_t tag)
{
	struct store *store = pass->core->stores[level];

	return !store || store_touch(store, tag, ++pass->hierarchy->now);
}

void misses_fetch(const struct pass *pass, const struct fetch *fetch)
{
	struct miss miss = {++pass->hierarchy->now, fetch->instruction, NO_OBJECT,
			    ERRAND_CODE_MISS};
	uint64_t line = line_tag(pass, fetch->line),
		 page = tag_of(pass, fetch->line >> pass->to_page);

	if (!hits(pass, LEVEL_ITLB, page))
		post(pass, SIDE_TLBS, miss, page);
	if (!hits(pass, LEVEL_L1I, line))
		post(pass, SIDE_CACHES, miss, line);
}

static void prefetch(const struct pass *pass, uint64_t tag)
{
	struct store *cache = pass->core->stores[LEVEL_L1D];

	if (store_holds(cache, tag))
		return;
	pass->hierarchy->prefetches++;
	store_access_and_hint(cache, tag, ++pass->hierarchy->now);
	post(pass, SIDE_CACHES, (struct miss){.kind = ERRAND_PREFETCH}, tag);
}

/* Each level counts the lines that share a `number` as one access. */
ALWAYS_INLINE void touch(const struct pass *pass, const struct access *access, uint64_t number,
			 uint64_t line)
{
	struct hierarchy *hierarchy = pass->hierarchy;
	uint64_t tag = line_tag(pass, line), page = tag_of(pass, line >> pass->to_page);
	bool tlb_hits = hits(pass, LEVEL_DTLB, page);
	bool cache_hits = hits(pass, LEVEL_L1D, tag);

	if (pass->coherent && access->is_write)
		directory_note_write(pass, tag);
	if (tlb_hits && cache_hits)
		return;

	struct miss miss = {number, access->instruction,
			    hierarchy->locate(hierarchy->context, pass->batch->space,
					      access->instruction, access->address),
			    ERRAND_DATA_MISS};

	if (!tlb_hits)
		post(pass, SIDE_TLBS, miss, page);
	if (cache_hits)
		return;
	post(pass, SIDE_CACHES, miss, tag);
	if (hierarchy->layout->prefetch)
		prefetch(pass, tag + 1);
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
			prefetch(pass, line_tag(pass, record->address >> pass->line_shift));
		else if (record->kind == TRACERD_FLUSH)
			directory_flush(pass->hierarchy,
					line_tag(pass, record->address >> pass->line_shift));
		else
			accesses += read_or_write(pass, &access);
	}
	DENSE_AT(&pass->hierarchy->counts.by_instruction, struct misses, step->instruction)
		->accesses += accesses;
	count_accesses(pass, accesses);
}

void misses_take_step(const struct pass *pass, const struct step *step, const uint64_t *values)
{
	if (step->action == ACTION_OTHER) {
		take_operand(pass, step, values);
		return;
	}

	struct access access = {step_address(step, values), STEP_MAX_SIZE - step->room,
				step->instruction, step->action == ACTION_WRITE};

	read_or_write(pass, &access);
	if (step->action == ACTION_MODIFY) {
		access.is_write = true;
		read_or_write(pass, &access);
	}
}
