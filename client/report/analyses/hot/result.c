#include "client/report/analyses/hot/hot.h"
#include "client/report/analyses/hot/live.h"

enum view {
	BY_FUNCTION,
	BY_LINE,
	BY_OBJECT,
	BY_FIELD,
	VIEWS,
};

static const char *const view_names[VIEWS] = {"function", "line", "object", "field"};
static const char *const view_members[VIEWS] = {"functions", "lines", "objects", "fields"};
static const char *const pattern_names[PATTERNS] = {"sequential", "strided", "gathered",
						    "random",	  "fixed",   "unknown"};

static const char *const sort_keys[] = {"accesses", "reads", "writes", "bytes", NULL};

static int top = 20;
static char *by_option;
static gboolean folded, live;
static enum view only_view = VIEWS;

static const GOptionEntry options[] = {
	{"top", 'n', 0, G_OPTION_ARG_INT, &top, "Rows in each table (default: 20; 0: all)", "N"},
	{"by", 0, 0, G_OPTION_ARG_STRING, &by_option,
	 "Only one table, or the last folded frame: function, line, object or field", "WHAT"},
	{"folded", 0, 0, G_OPTION_ARG_NONE, &folded, "Print call stacks for a flame graph", NULL},
	{"live", 0, 0, G_OPTION_ARG_NONE, &live,
	 "Show the hottest objects and lines on the terminal while a trace comes in", NULL},
	{0},
};

static void print_folded(const json_t *result, FILE *out)
{
	FOR_EACH_JSON (row, json_at(result, "folded"))
		print_line(out, "%s %" PRIu64, json_text_at(row, "stack"),
			   json_count_at(row, "accesses"));
}

/* Flame graph tools take nothing but the stacks, and add up those that repeat. */
static bool present_folded(const json_t *report, G_GNUC_UNUSED GError **error)
{
	print_folded(report, stdout);
	FOR_EACH_JSON (result, json_at(report, "traces"))
		print_folded(result, stdout);
	return true;
}

static bool configure(struct analysis *self, GError **error)
{
	if (by_option)
		only_view = MIN(find_word(g_strstrip(by_option), view_names, VIEWS),
				find_word(by_option, view_members, VIEWS));
	if (by_option && only_view == VIEWS)
		return fail(error, ERROR_USAGE, "--by: '%s' is not function, line, object or field",
			    by_option);
	if (folded)
		self->present = present_folded;
	if (live && (folded || by_option))
		return fail(error, ERROR_USAGE, "--live takes neither --by nor --folded");
	self->show_meanwhile = live ? live_show : NULL;
	return !live || live_begin(error);
}

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	struct hot *hot = SCOPE_NEW(struct hot, 1);

	hot->trace = trace;
	if (folded)
		hot->stacks = only_view == BY_LINE ? STACKS_OF_LINES : STACKS_OF_FUNCTIONS;
	hot->representatives_by_frames = SCOPE_STRING_MAP();
	return hot;
}

static void scale(void *state, struct scaler *scaler)
{
	SCALE_ROWS(scaler, &((struct hot *)state)->cells, struct cell, traffic);
}

static uint64_t accesses_of(const struct traffic *traffic)
{
	return traffic->count[0] + traffic->count[1];
}

struct group {
	uint64_t accesses, rank;
	struct traffic traffic;
	const struct cell *busiest, *most_strided;
};

static void group_add(struct group *group, const struct cell *cell)
{
	const struct traffic *traffic = &cell->traffic;

	add_counts(&group->traffic, traffic, sizeof(*traffic));
	group->accesses += accesses_of(traffic);
	if (!group->busiest || accesses_of(traffic) > accesses_of(&group->busiest->traffic))
		group->busiest = cell;
	if (!group->most_strided || traffic->patterns[PATTERN_STRIDED] >
					    group->most_strided->traffic.patterns[PATTERN_STRIDED])
		group->most_strided = cell;
}

static json_t *with_traffic(json_t *row, const struct traffic *traffic)
{
	json_set_count(row, "accesses", accesses_of(traffic));
	json_set_count(row, "reads", traffic->count[0]);
	json_set_count(row, "writes", traffic->count[1]);
	json_set_count(row, "bytes", traffic->bytes);
	return row;
}

static void add_patterns(json_t *row, const struct group *group)
{
	const uint64_t *counts = group->traffic.patterns;
	json_t *patterns = json_object();
	enum pattern most = PATTERN_UNKNOWN;

	for (enum pattern pattern = 0; pattern < PATTERNS; pattern++) {
		json_set_count(patterns, pattern_names[pattern], counts[pattern]);
		if (pattern != PATTERN_UNKNOWN &&
		    counts[pattern] > (most == PATTERN_UNKNOWN ? 0 : counts[most]))
			most = pattern;
	}
	json_object_set_new(row, "pattern",
			    most == PATTERN_UNKNOWN ? json_null()
						    : json_string(pattern_names[most]));
	if (most == PATTERN_STRIDED)
		json_object_set_new(row, "stride", json_integer(group->most_strided->stride));
	json_object_set_new(row, "patterns", patterns);
}

static json_t *group_row(struct trace *trace, enum view view, const struct group *group,
			 uint64_t total)
{
	const struct cell *busiest = group->busiest;
	json_t *place = place_to_json(place_of(trace->program, busiest->instruction));
	json_t *object = view == BY_FIELD ? field_to_json(trace->objects, busiest->object)
					  : object_to_json(trace->objects, busiest->object->whole);
	json_t *row = view >= BY_OBJECT ? object : place;

	with_traffic(row, &group->traffic);
	json_object_set_new(row, "share", json_real(share_of(group->accesses, total)));
	add_patterns(row, group);
	json_object_set_new(row, "busiest", view >= BY_OBJECT ? place : object);
	return row;
}

static uint32_t group_index(struct trace *trace, enum view view, const struct cell *cell)
{
	if (view >= BY_OBJECT)
		return view == BY_FIELD ? cell->object->index : cell->object->whole->index;

	const struct place *place = place_of(trace->program, cell->instruction);

	return view == BY_LINE ? place->line_index : place->function_index;
}

static json_t *view_rows(const struct hot *hot, enum view view, uint64_t total)
{
	g_autoptr(GArray) groups = g_array_new(false, true, sizeof(struct group));
	unsigned key = settings.sort ? find_word(settings.sort, sort_keys, 4) : 0;
	json_t *rows = json_array();

	FOR_EACH_ROW (const struct cell, cell, &hot->cells) {
		uint32_t index = group_index(hot->trace, view, cell);

		if (view == BY_FIELD && cell->object->kind != OBJECT_FIELD)
			continue;
		if (index >= groups->len)
			g_array_set_size(groups, index + 1);
		group_add(&g_array_index(groups, struct group, index), cell);
	}
	FOR_EACH (struct group, group, groups) {
		const uint64_t figures[] = {group->accesses, group->traffic.count[0],
					    group->traffic.count[1], group->traffic.bytes, 0};

		group->rank = figures[key] + !!group->busiest;
	}
	RANK_BY(groups, struct group, rank);
	FOR_EACH_ITEM (const struct group, group, groups->data,
		       MIN(groups->len, (guint)top ?: UINT_MAX))
		if (group->accesses)
			json_array_append_new(rows, group_row(hot->trace, view, group, total));
	return rows;
}

static void prepend_frames(GString *stack, const struct place *place)
{
	g_string_prepend(g_string_prepend_c(stack, ';'), place->frames);
}

static void prepend_callers(const struct hot *hot, const struct cell *cell, GString *stack)
{
	struct trace *trace = hot->trace;

	if (trace->exact) {
		const struct call_node *const *nodes = hot->call_nodes.rows.items;

		for (uint64_t node = cell->stack; node; node = nodes[node - 1]->parent)
			prepend_frames(stack, place_of(trace->program, nodes[node - 1]->call));
		return;
	}

	struct call_stack unwound = program_snapshot_stack(trace->program, cell->stack);

	/* The first is where the thread was, which the instruction itself says better. */
	for (size_t i = 1; i < unwound.count; i++)
		prepend_frames(stack,
			       place_in_stack(trace->program, cell->object->space, unwound, i));
}

static json_t *folded_rows(const struct hot *hot)
{
	g_autoptr(json_t) by_stack = json_object();
	g_autoptr(json_t) rows = json_array();

	FOR_EACH_ROW (const struct cell, cell, &hot->cells) {
		const struct place *place = place_of(hot->trace->program, cell->instruction);
		g_autoptr(GString) stack = g_string_new(place->frames);

		prepend_callers(hot, cell, stack);
		if (only_view != BY_FUNCTION && only_view != VIEWS) {
			const struct object *object =
				only_view == BY_FIELD ? cell->object : cell->object->whole;
			g_autofree char *leaf = g_strdup(
				only_view == BY_LINE ? place->location
						     : object_name(hot->trace->objects, object));

			g_string_append_printf(stack, ";%s", g_strdelimit(leaf, ";", ':'));
		}

		json_t *row = json_object_get(by_stack, stack->str);

		if (!row) {
			row = json_pack("{s:s}", "stack", stack->str);
			json_object_set(by_stack, stack->str, row);
			json_array_append_new(rows, row);
		}
		json_set_count(row, "accesses",
			       json_count_at(row, "accesses") + accesses_of(&cell->traffic));
	}
	return json_sorted(rows, "accesses", true, 0);
}

static json_t *finish(void *state, G_GNUC_UNUSED GError **error)
{
	const struct hot *hot = state;
	struct group all = {0};

	FOR_EACH_ROW (const struct cell, cell, &hot->cells)
		group_add(&all, cell);

	json_t *result = with_traffic(json_object(), &all.traffic);

	if (hot->trace->footer || hot->trace->damage) {
		live_end();
		warn_of_few_samples(hot->trace, all.accesses);
	}
	for (enum view view = 0; view < VIEWS; view++)
		if (!folded && (only_view == VIEWS || only_view == view))
			json_object_set_new(result, view_members[view],
					    view_rows(hot, view, all.accesses));
	if (folded)
		json_object_set_new(result, "folded", folded_rows(hot));
	return result;
}

static void print_view(FILE *out, const char *title, const json_t *rows,
		       const struct column *columns)
{
	static const struct column traffic[] = {
		{"share", "share", COLUMN_PERCENT},  {"reads", "reads", COLUMN_COUNT},
		{"writes", "writes", COLUMN_COUNT},  {"bytes", "bytes", COLUMN_BYTES},
		{"pattern", "pattern", COLUMN_TEXT}, {0},
	};
	g_autoptr(json_t) shown = json_deep_copy(rows);

	FOR_EACH_JSON (row, shown)
		if (json_at(row, "stride"))
			json_object_set_new(row, "pattern",
					    json_sprintf("strided %" PRId64,
							 (int64_t)json_count_at(row, "stride")));
	print_joined(out, title, shown, traffic, columns);
}

static void print(const json_t *result, FILE *out)
{
	print_fields(out, result,
		     COLUMNS({"reads", "reads", COLUMN_COUNT}, {"writes", "writes", COLUMN_COUNT},
			     {"bytes", "bytes", COLUMN_BYTES}));
	print_view(
		out, "Functions", json_at(result, "functions"),
		COLUMNS({"module", "module", COLUMN_TEXT}, {"function", "function", COLUMN_TEXT}));
	print_view(out, "Source lines", json_at(result, "lines"),
		   COLUMNS({"line", "location", COLUMN_TEXT}, {"function", "function", COLUMN_TEXT},
			   {"busiest object", "busiest.name", COLUMN_TEXT}));
	print_view(out, "Data objects", json_at(result, "objects"),
		   COLUMNS({"kind", "kind", COLUMN_TEXT}, {"size", "size", COLUMN_BYTES},
			   {"object", "name", COLUMN_TEXT},
			   {"busiest line", "busiest.location", COLUMN_TEXT}));
	print_view(out, "Fields and stack variables", json_at(result, "fields"),
		   COLUMNS({"tid", "tid", COLUMN_ID}, {"field", "name", COLUMN_TEXT},
			   {"busiest line", "busiest.location", COLUMN_TEXT}));
}

struct analysis hot_analysis = {
	.name = "hot",
	.summary = "Accesses by function, source line and data object",
	.flags = ANALYSIS_OBJECTS | ANALYSIS_ESTIMATES | ANALYSIS_WORK | ANALYSIS_NARROWS,
	.sort_keys = sort_keys,
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_ACCESSES,
	.start = start,
	.consume = hot_consume,
	.scale = scale,
	.finish = finish,
	.print = print,
	.totals = (const char *const[]){"accesses", "reads", "writes", "bytes", NULL},
};
