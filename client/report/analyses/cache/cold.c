#include "client/report/analyses/cache/cold.h"

#include "proto/reader.h"

/* Lines do not spread evenly, so some sets have room after as many fills as a cache has lines. */
#define FILLS_PER_LINE 1.25

static uint32_t nowhere(G_GNUC_UNUSED void *context, G_GNUC_UNUSED uint32_t space,
			G_GNUC_UNUSED uint32_t instruction, G_GNUC_UNUSED uint64_t address)
{
	return NO_OBJECT;
}

struct cold *cold_new(const struct layout *layout)
{
	struct cold *cold = SCOPE_NEW(struct cold, 1);

	cold->cores = SCOPE_MAP();
	cold->hierarchy = hierarchy_new(layout, false);
	cold->hierarchy->locate = nowhere;
	cold->hierarchy->describe = reader_block;
	return cold;
}

void cold_consume(struct cold *cold, uint32_t core, const struct tracerd_batch *batch)
{
	if (batch->count > batch->events)
		g_hash_table_add(cold->cores, KEY(core));
	hierarchy_consume(cold->hierarchy, core, batch);
}

static uint64_t fills_until_full(const struct cold *cold, enum level level)
{
	const struct layout *layout = cold->hierarchy->layout;
	g_autoptr(GHashTable) units = g_hash_table_new(NULL, NULL);
	g_autoptr(GList) cores = g_hash_table_get_keys(cold->cores);
	uint64_t entries = 0;

	for (const GList *core = cores; core; core = core->next) {
		const struct unit *unit = layout_unit(layout, GPOINTER_TO_SIZE(core->data), level);

		if (unit && g_hash_table_add(units, (void *)unit))
			entries += layout_entries(layout, unit);
	}
	return (uint64_t)(FILLS_PER_LINE * (double)entries);
}

static void end_burst(struct cold *cold)
{
	for (enum level level = 0; level < LEVEL_COUNT; level++) {
		uint64_t misses = cold->hierarchy->counts.levels[level].misses;
		uint64_t room = fills_until_full(cold, level);

		room -= MIN(room, cold->warm_up_fills[level]);
		cold->most_misses[level] = misses;
		cold->least_misses[level] = misses - MIN(misses, room);
		cold->warm_up_fills[level] = 0;
	}
	g_hash_table_remove_all(cold->cores);
	hierarchy_forget(cold->hierarchy);
}

void cold_scale(struct cold *cold, struct scaler *scaler)
{
	struct level_counts *levels = cold->hierarchy->counts.levels;

	hierarchy_finish(cold->hierarchy);
	if (scaler->action == SCALER_ADDS)
		end_burst(cold);
	for (enum level level = 0; level < LEVEL_COUNT; level++) {
		cold->warm_up_fills[level] =
			scaler->action == SCALER_DISCARDS ? levels[level].fills : 0;
		levels[level] = (struct level_counts){0};
	}
	SCALE(scaler, &cold->least_misses);
	SCALE(scaler, &cold->most_misses);
}
