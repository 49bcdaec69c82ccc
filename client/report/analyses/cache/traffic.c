#include "client/report/analyses/cache/traffic.h"

#define NO_CORE UINT32_MAX

struct line {
	uint32_t copies : 31, is_dirty : 1;
	uint32_t core; /* that has all the copies, or NO_CORE */
};

struct traffic *traffic_new(const struct layout *layout)
{
	struct traffic *traffic = SCOPE_NEW(struct traffic, 1);

	traffic->layout = layout;
	traffic->stores = SCOPE_NEW(struct store *, layout->units->len);
	sparse_init(&traffic->lines, sizeof(struct line), "the table of cache lines");
	return traffic;
}

static uint32_t unit_of(const struct traffic *traffic, uint32_t core, enum level level)
{
	return g_array_index(traffic->layout->cores, struct layout_core, core).units[level];
}

static struct store *store_of(struct traffic *traffic, uint32_t position)
{
	if (G_UNLIKELY(!traffic->stores[position])) {
		const struct unit *unit =
			&g_array_index(traffic->layout->units, struct unit, position);
		uint32_t ways = layout_ways(traffic->layout, unit);

		traffic->stores[position] =
			store_new(layout_entries(traffic->layout, unit) / ways, ways, unit->policy);
	}
	return traffic->stores[position];
}

static struct line *line_at(struct traffic *traffic, uint64_t tag)
{
	return SPARSE_AT(&traffic->lines, struct line, 0, tag);
}

static void lose_copy(struct traffic *traffic, uint64_t tag)
{
	struct line *line = line_at(traffic, tag);

	if (--line->copies || !line->is_dirty)
		return;
	line->is_dirty = false;
	traffic->handle(traffic->context, tag * traffic->layout->line_size, true);
}

/* From every cache that this core does not use. */
static void invalidate(struct traffic *traffic, uint32_t spared, uint64_t tag)
{
	for (uint32_t i = 0; i < traffic->layout->units->len; i++)
		if (traffic->stores[i] &&
		    (spared == NO_CORE ||
		     unit_of(traffic, spared,
			     g_array_index(traffic->layout->units, struct unit, i).level) != i) &&
		    store_invalidate(traffic->stores[i], tag))
			lose_copy(traffic, tag);
}

/* The read comes before the write-backs that it causes. */
static void fill(struct traffic *traffic, uint32_t core, uint64_t tag, const struct store *first)
{
	uint64_t evicted[LEVEL_COUNT] = {first->evicted};
	struct line *line = line_at(traffic, tag);
	size_t count = 1;

	for (enum level level = LEVEL_L2; level <= LEVEL_L4; level++) {
		if (unit_of(traffic, core, level) == LAYOUT_NO_UNIT)
			continue;

		struct store *store = store_of(traffic, unit_of(traffic, core, level));

		if (store_access(store, tag, ++traffic->now))
			break;
		evicted[count++] = store->evicted;
	}
	if (!line->copies)
		traffic->handle(traffic->context, tag * traffic->layout->line_size, false);
	line->core = !line->copies || line->core == core ? core : NO_CORE;
	line->copies += count;
	for (size_t i = 0; i < count; i++)
		if (evicted[i] != STORE_EMPTY)
			lose_copy(traffic, evicted[i]);
}

void traffic_touch(struct traffic *traffic, uint32_t core, uint64_t address, enum touch touch)
{
	uint32_t position = unit_of(traffic, core, touch == TOUCH_FETCH ? LEVEL_L1I : LEVEL_L1D);
	uint64_t tag = address >> __builtin_ctzll(traffic->layout->line_size);

	if (touch == TOUCH_FLUSH)
		invalidate(traffic, NO_CORE, tag);
	if (touch == TOUCH_FLUSH || position == LAYOUT_NO_UNIT)
		return;

	struct store *first = store_of(traffic, position);

	if (!store_touch(first, tag, ++traffic->now))
		fill(traffic, core, tag, first);
	if (touch != TOUCH_WRITE)
		return;

	struct line *line = line_at(traffic, tag);

	line->is_dirty = true;
	if (line->core != core)
		invalidate(traffic, core, tag);
	line->core = core;
}
