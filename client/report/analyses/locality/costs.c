/* Adds the costs up by source line and object. */
#include "client/report/analyses/locality/locality.h"
#include "client/report/framework/prices.h"

static const struct counters reported = {
	(const char *const[]){"instructions", "accesses", "writes", "L1_misses", "L2_misses",
			      "last_level_misses", "page_walks", "cycles"},
	TALLIES_REPORTED,
	TALLY_CYCLES,
};

struct row {
	uint64_t line, function;
	const struct object *object; /* NULL for the instructions themselves */

	const struct place *place;
	uint64_t at[TALLIES_REPORTED];
};

static struct row *row_for(struct table *rows, struct trace *trace,
			   const struct tracerd_instruction *instruction,
			   const struct object *object)
{
	const struct place *place = place_of(trace->program, instruction);
	struct row like = {place->line_index, place->function_index, object, .place = place};

	return TABLE_ROW(rows, &like, place);
}

static void add_instructions(struct locality *locality, struct table *rows)
{
	struct trace *trace = locality->trace;

	FOR_EACH_ITEM (const struct path_runs, path, locality->paths.items, locality->paths.count)
		for (size_t i = 0; i < path->length; i++)
			if (selects_code(trace, path->block->instructions[i]))
				row_for(rows, trace, path->block->instructions[i], NULL)
					->at[TALLY_INSTRUCTIONS] += path->runs;
	FOR_EACH_ROW (struct row, row, rows)
		row->at[TALLY_CYCLES] = row->at[TALLY_INSTRUCTIONS] / INSTRUCTIONS_PER_CYCLE;
}

void costs_report(struct locality *locality, json_t *result)
{
	struct trace *trace = locality->trace;
	struct table *rows = SCOPE_NEW(struct table, 1);
	g_autoptr(GArray) ranked = g_array_new(false, false, sizeof(struct row));
	uint64_t total[TALLIES_REPORTED] = {0};
	json_t *table = json_array();

	if (!settings.objects)
		add_instructions(locality, rows);
	FOR_EACH_ROW (struct cost, cost, &locality->costs) {
		if (!selects_access(trace, cost->instruction, cost->object))
			continue;
		cost->at[TALLY_CYCLES] = cost->at[TALLY_CACHE_CYCLES] +
					 cost->at[TALLY_PAGE_WALKS] * PRICE_PAGE_WALK +
					 cost->at[TALLY_REFAULTS] * PRICE_REFAULT +
					 cost->at[TALLY_LANES] * PRICE_LANE;
		add_counts(row_for(rows, trace, cost->instruction, cost->object->whole)->at,
			   cost->at, sizeof(total));
	}
	FOR_EACH_ROW (const struct row, row, rows) {
		add_counts(total, row->at, sizeof(total));
		g_array_append_vals(ranked, row, 1);
	}
	RANK_BY(ranked, struct row, at[TALLY_ACCESSES]);
	RANK_BY(ranked, struct row, at[TALLY_CYCLES]);
	FOR_EACH_ITEM (const struct row, row, ranked->data,
		       MIN(ranked->len, locality_rows ?: SIZE_MAX)) {
		json_t *json = counters_to_json(&reported, row->at, place_to_json(row->place));

		if (row->object)
			json_object_set_new(json, "object",
					    json_text(object_name(trace->objects, row->object)));
		json_array_append_new(table, json);
	}
	counters_to_json(&reported, total, result);
	json_object_set_new(result, "costs", table);
}
