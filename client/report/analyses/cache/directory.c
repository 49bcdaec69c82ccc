#include "client/report/analyses/cache/pass.h"

/* An entry is one position, two with this bit, or MANY_HOLDERS. */
#define TWO_HOLDERS (UINT32_C(1) << 31)
#define PAIR_BITS 15
#define PAIR_MASK ((1 << PAIR_BITS) - 1)
#define MANY_HOLDERS UINT32_MAX

/* Drops the line from the first-level cache of a core, unless `spared` uses that too. */
static void invalidate_first(struct hierarchy *hierarchy, uint32_t position,
			     const struct core *spared, uint64_t tag)
{
	struct store *store =
		((struct core *)hierarchy->active->pdata[position])->stores[LEVEL_L1D];

	if (!spared || store != spared->stores[LEVEL_L1D])
		hierarchy->counts.levels[LEVEL_L1D].invalidations += store_invalidate(store, tag);
}

/* spared is the present core, or NULL for a flush. */
static void invalidate(struct hierarchy *hierarchy, uint32_t holder, const struct core *spared,
		       uint64_t tag)
{
	if (spared && holder == spared->position)
		return;
	if (holder != EVERY_CORE)
		invalidate_first(hierarchy, holder, spared, tag);
	for (uint32_t i = 0; holder == EVERY_CORE && i < hierarchy->active->len; i++)
		invalidate_first(hierarchy, i, spared, tag);
	outer_post(&hierarchy->sides[SIDE_CACHES].outer,
		   (struct errand){.tag = tag,
				   .holder = holder,
				   .kind = spared ? ERRAND_INVALIDATE : ERRAND_FLUSH});
}

void directory_flush(struct hierarchy *hierarchy, uint64_t tag)
{
	invalidate(hierarchy, EVERY_CORE, NULL, tag);
}

void directory_take(const struct pass *pass, uint32_t *holders, uint64_t tag)
{
	if (*holders == MANY_HOLDERS) {
		invalidate(pass->hierarchy, EVERY_CORE, pass->core, tag);
	} else if (*holders & TWO_HOLDERS) {
		invalidate(pass->hierarchy, *holders & PAIR_MASK, pass->core, tag);
		invalidate(pass->hierarchy, *holders >> PAIR_BITS & PAIR_MASK, pass->core, tag);
	} else {
		invalidate(pass->hierarchy, *holders, pass->core, tag);
	}
	*holders = pass->core->position;
}

void directory_note_fill(const struct pass *pass, uint64_t tag)
{
	uint32_t *holders = SPARSE_AT(&pass->hierarchy->directory, uint32_t, 0, tag);
	uint32_t own = pass->core->position;

	if (*holders == own)
		return;
	if ((*holders | own) <= PAIR_MASK)
		*holders = TWO_HOLDERS | *holders << PAIR_BITS | own;
	else if (!(*holders & TWO_HOLDERS) ||
		 ((*holders & PAIR_MASK) != own && (*holders >> PAIR_BITS & PAIR_MASK) != own))
		*holders = MANY_HOLDERS;
}
