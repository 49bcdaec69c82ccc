#include "client/report/analyses/cache/pass.h"

#define MANY_HOLDERS UINT32_MAX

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

void directory_flush(struct hierarchy *hierarchy, uint64_t tag)
{
	invalidate_all(hierarchy, NULL, tag);
}

void directory_take(const struct pass *pass, uint32_t *holder, uint64_t tag)
{
	struct hierarchy *hierarchy = pass->hierarchy;

	if (*holder == MANY_HOLDERS)
		invalidate_all(hierarchy, pass->core, tag);
	else
		invalidate_core(hierarchy, hierarchy->active->pdata[*holder], pass->core, tag);
	*holder = pass->core->position;
}

void directory_note_fill(const struct pass *pass, uint64_t tag)
{
	uint32_t *holder = SPARSE_AT(&pass->hierarchy->directory, uint32_t, 0, tag);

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
