#include "client/report/analyses/cache/cold.h"
#include "client/report/analyses/cache/setup.h"
#include "proto/reader.h"

static const GOptionEntry options[] = {
	SETUP_OPTIONS,
	{"page-size", 0, 0, G_OPTION_ARG_STRING, &setup_options.page_size,
	 "Size of a page in the TLBs", "SIZE"},
	{"no-invalidation", 0, 0, G_OPTION_ARG_NONE, &setup_options.no_invalidation,
	 "Let a write leave other cores' copies alone", NULL},
	{"prefetch", 0, 0, G_OPTION_ARG_NONE, &setup_options.prefetch,
	 "Fetch the next line after each first-level data miss", NULL},
	OPTION_TOP,
	{0},
};

/* Parallel to struct misses. */
static const char *const miss_paths[1 + LEVEL_COUNT] = {
	"accesses",  "misses.L1I",  "misses.L1D",  "misses.L2",	  "misses.L3",
	"misses.L4", "misses.ITLB", "misses.DTLB", "misses.STLB",
};

struct cache {
	struct trace *trace;
	struct layout *layout;
	struct hierarchy *hierarchy;
	struct cold *cold; /* NULL unless the trace is of bursts */
	struct seats seats;
};

static bool configure(G_GNUC_UNUSED struct analysis *self, GError **error)
{
	enum addresses chosen;

	return setup_configure(error) && addressing_configure(&chosen, error);
}

static uint32_t locate(void *context, uint32_t space, uint32_t index, uint64_t address)
{
	struct cache *cache = context;
	struct objects *objects = cache->trace->objects;
	const struct tracerd_instruction *const *instructions =
		cache->hierarchy->instructions.items;
	const struct object *field =
		field_in(objects, objects_by_hint(objects, space, index, address),
			 instructions[index], address);

	return selects_access(cache->trace, instructions[index], field) ? field->index : NO_OBJECT;
}

static void *start(struct trace *trace, GError **error)
{
	struct layout *layout = setup_layout(trace, error);
	struct addressing *addressing;

	if (!layout || !setup_addressing(&addressing, trace, layout, ADDRESSES_VIRTUAL, error))
		return NULL;

	struct cache *cache = SCOPE_NEW(struct cache, 1);

	cache->trace = trace;
	cache->layout = layout;
	seats_init(&cache->seats, layout);
	cache->hierarchy = hierarchy_new(layout, trace->cores > 1 && !trace->bursts);
	cache->cold = trace->bursts ? cold_new(layout) : NULL;
	cache->hierarchy->locate = locate;
	cache->hierarchy->context = cache;
	cache->hierarchy->describe = reader_block;
	cache->hierarchy->addressing = addressing;
	if (cache->cold)
		cache->cold->hierarchy->addressing = addressing;
	return cache;
}

static bool consume(void *state, const struct tracerd_batch *batch, GError **error)
{
	struct cache *cache = state;
	uint32_t core = seats_choose(&cache->seats, batch);

	if (cache->hierarchy->addressing &&
	    !addressing_follow(cache->hierarchy->addressing, batch, error))
		return false;
	hierarchy_consume(cache->hierarchy, core, batch);
	if (cache->cold)
		cold_consume(cache->cold, core, batch);
	if (batch->count && batch->records[batch->count - 1].kind == TRACERD_THREAD_END)
		seats_leave(&cache->seats, core);
	return true;
}

static void scale(void *state, struct scaler *scaler)
{
	struct cache *cache = state;
	struct hierarchy *hierarchy = cache->hierarchy;

	hierarchy_finish(hierarchy);
	SCALE(scaler, &hierarchy->instruction_count);
	SCALE(scaler, &hierarchy->prefetches);
	SCALE(scaler, &hierarchy->counts.levels);
	SCALE_DENSE(scaler, &hierarchy->counts.by_instruction, struct misses);
	SCALE_DENSE(scaler, &hierarchy->counts.by_object, struct misses);
	SCALE_DENSE(scaler, &hierarchy->counts.by_thread, struct misses);
	cold_scale(cache->cold, scaler);
}

static bool is_known(const struct cache *cache, enum level level)
{
	double misses = (double)cache->hierarchy->counts.levels[level].misses;

	return !cache->cold ||
	       ((double)cache->cold->most_misses[level] <= misses * (1 + WIDEST_DOUBT) &&
		(double)cache->cold->least_misses[level] >= misses * (1 - WIDEST_DOUBT));
}

static void add_doubts(json_t *json, const struct cache *cache, enum level level)
{
	double least = (double)cache->cold->least_misses[level],
	       most = (double)cache->cold->most_misses[level];
	double accesses = (double)MAX(cache->hierarchy->counts.levels[level].accesses, 1);
	double thousands = (double)MAX(cache->hierarchy->instruction_count, 1) / 1000;

	doubt_add(json, "misses", least, most);
	doubt_add(json, "fills", least, most);
	doubt_add(json, "hits", MAX(accesses - most, 0), MAX(accesses - least, 0));
	doubt_add(json, "miss_ratio", least / accesses, MIN(most / accesses, 1));
	doubt_add(json, "mpki", least / thousands, most / thousands);
}

static json_t *level_to_json(const struct cache *cache, const struct unit *unit)
{
	const struct level_counts *counts = &cache->hierarchy->counts.levels[unit->level];
	json_t *json = json_pack("{s:s s:s}", "name", level_names[unit->level], "policy",
				 policy_names[unit->policy]);

	json_set_count(json, level_is_tlb(unit->level) ? "entries" : "size", unit->size);
	json_set_count(json, "ways", layout_ways(cache->layout, unit));
	json_set_count(json, "shared_by", layout_sharers(cache->layout, unit->level));
	json_set_count(json, "accesses", counts->accesses);
	json_set_count(json, "hits", counts->accesses - MIN(counts->accesses, counts->misses));
	json_set_count(json, "misses", counts->misses);
	json_set_count(json, "fills", counts->fills);
	json_set_count(json, "invalidations", counts->invalidations);
	json_object_set_new(json, "miss_ratio",
			    json_real(share_of(counts->misses, counts->accesses)));
	json_object_set_new(
		json, "mpki",
		json_real(1000 * share_of(counts->misses, cache->hierarchy->instruction_count)));
	if (cache->cold)
		add_doubts(json, cache, unit->level);
	return json;
}

static json_t *threads_to_json(struct cache *cache, const struct counters *counters)
{
	json_t *rows = json_array();

	for (uint32_t i = 0; i < cache->trace->program->thread_count; i++) {
		uint32_t core = *DENSE_AT(&cache->seats.of_thread, uint32_t, i);

		if (!core)
			continue;

		json_t *row = thread_to_json(cache->trace->program, i);

		json_set_count(
			row, "cpu",
			g_array_index(cache->layout->cores, struct layout_core, core - 1).cpu);
		counters_to_json(counters,
				 DENSE_AT(&cache->hierarchy->counts.by_thread, struct misses, i),
				 row);
		json_array_append_new(rows, row);
	}
	return rows;
}

static void find(json_t *result, const struct level_counts *data)
{
	const json_t *line = json_array_get(json_at(result, "source_lines"), 0);
	const json_t *object = json_array_get(json_at(result, "objects"), 0);
	double ratio = share_of(data->misses, data->accesses);

	if (!data->misses || settings.sort || selection_is_set())
		return;
	add_finding(result, "cache_misses", ratio > 0.1, line,
		    "%.1f%% of data accesses miss the first-level cache. %s in %s causes %.0f%% "
		    "of those misses, and %.0f%% fall in %s.",
		    100 * ratio, json_text_at(line, "location"), json_text_at(line, "function"),
		    100 * share_of(json_count_at(line, "misses.L1D"), data->misses),
		    100 * share_of(json_count_at(object, "misses.L1D"), data->misses),
		    json_text_at(object, "name"));
}

static json_t *finish(void *state, G_GNUC_UNUSED GError **error)
{
	struct cache *cache = state;
	struct hierarchy *hierarchy = cache->hierarchy;
	const char *paths[G_N_ELEMENTS(miss_paths)] = {miss_paths[0]};
	struct counters counters = {paths, G_N_ELEMENTS(paths), 1 + LEVEL_L1D};
	json_t *result = json_pack("{s:[] s:{}}", "findings", "levels");

	hierarchy_finish(hierarchy);
	json_set_count(result, "instructions", hierarchy->instruction_count);
	json_set_count(result, "accesses", hierarchy->counts.levels[LEVEL_L1D].accesses);
	json_set_count(result, "data_misses", hierarchy->counts.levels[LEVEL_L1D].misses);
	if (cache->cold)
		doubt_add(result, "data_misses", (double)cache->cold->least_misses[LEVEL_L1D],
			  (double)cache->cold->most_misses[LEVEL_L1D]);
	json_set_count(result, "prefetches", hierarchy->prefetches);
	json_set_count(result, "cores", cache->layout->cores->len);
	json_set_count(result, "line_size", cache->layout->line_size);
	json_set_count(result, "page_size", cache->layout->page_size);
	addressing_describe(hierarchy->addressing, result);
	for (enum level level = 0; level < LEVEL_COUNT; level++) {
		const struct unit *unit = layout_unit(cache->layout, 0, level);

		if (!unit)
			continue;
		/* The tables are ranked by the first level, so that stays. */
		if (level == LEVEL_L1D || is_known(cache, level))
			paths[1 + level] = miss_paths[1 + level];
		json_object_set_new(json_at(result, "levels"), level_names[level],
				    level_to_json(cache, unit));
	}
	json_object_set_new(result, "threads", threads_to_json(cache, &counters));
	/* Only what misses is looked up, and code is in no object. */
	if (settings.objects) {
		paths[0] = paths[1 + LEVEL_L1I] = paths[1 + LEVEL_ITLB] = NULL;
		FOR_EACH_ITEM (struct misses, row, hierarchy->counts.by_instruction.items,
			       hierarchy->counts.by_instruction.count)
			if (!row->at[LEVEL_L1D] && !row->at[LEVEL_DTLB])
				*row = (struct misses){0};
	}
	add_code_tables(result, cache->trace, &counters, &hierarchy->counts.by_instruction,
			&hierarchy->instructions);
	paths[0] = paths[1 + LEVEL_L1I] = paths[1 + LEVEL_ITLB] = NULL;
	add_object_table(result, cache->trace, &counters, &hierarchy->counts.by_object);
	if (is_known(cache, LEVEL_L1D))
		find(result, &hierarchy->counts.levels[LEVEL_L1D]);
	else
		add_finding(result, "no_verdict", false, NULL,
			    "The program misses the first-level cache too seldom for bursts of "
			    "this length to "
			    "say how often, so the tables below are rough. See --burst in "
			    "trace-attach(1).");
	return result;
}

/* The counters that the rows have, then what names them. */
static void print_misses(FILE *out, const char *title, const json_t *rows,
			 const struct column *names)
{
	struct column columns[G_N_ELEMENTS(miss_paths) + 1] = {0}, *column = columns;

	for (size_t i = 0; i < G_N_ELEMENTS(miss_paths); i++)
		if (json_at(json_array_get(rows, 0), miss_paths[i]))
			*column++ = (struct column){i ? level_names[i - 1] : "accesses",
						    miss_paths[i], COLUMN_COUNT};
	print_joined(out, title, rows, columns, names);
}

static void print(const json_t *result, FILE *out)
{
	static const struct column columns[] = {
		{"level", "name", COLUMN_TEXT},
		{"size", "size", COLUMN_BYTES},
		{"entries", "entries", COLUMN_COUNT},
		{"ways", "ways", COLUMN_COUNT},
		{"policy", "policy", COLUMN_TEXT},
		{"cores", "shared_by", COLUMN_COUNT},
		{"accesses", "accesses", COLUMN_COUNT},
		{"misses", "misses", COLUMN_COUNT},
		{"ratio", "miss_ratio", COLUMN_PERCENT},
		{"MPKI", "mpki", COLUMN_REAL},
		{"invalidations", "invalidations", COLUMN_COUNT},
		{0},
	};
	g_autoptr(json_t) levels = json_array();
	const char *name;
	json_t *level;

	print_findings(result, out);
	json_object_foreach (json_at(result, "levels"), name, level)
		json_array_append(levels, level);
	print_table(out, "Levels", levels, columns);
	print_misses(out, "Misses by function", json_at(result, "functions"), function_columns);
	print_misses(out, "Misses by source line", json_at(result, "source_lines"), line_columns);
	print_misses(out, "Misses by object", json_at(result, "objects"), object_columns);
	print_misses(out, "Misses by field", json_at(result, "fields"), field_columns);
	if (json_array_size(json_at(result, "threads")) > 1)
		print_misses(out, "Misses by thread", json_at(result, "threads"),
			     COLUMNS({"thread", "thread", COLUMN_ID}, {"tid", "tid", COLUMN_ID}));
}

struct analysis cache_analysis = {
	.name = "cache",
	.summary = "Cache and TLB simulation, with misses by function, line and object",
	.flags = ANALYSIS_OBJECTS | ANALYSIS_WORK | ANALYSIS_NARROWS | ANALYSIS_WARMS,
	.sort_keys = (const char *const[]){"accesses", "L1I", "L1D", "L2", "L3", "L4", "ITLB",
					   "DTLB", "STLB", NULL},
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_BLOCKS | WANT_RUNS,
	.start = start,
	.consume = consume,
	.scale = scale,
	.finish = finish,
	.print = print,
	.totals = (const char *const[]){"instructions", "accesses", "data_misses", NULL},
};
