#include "client/report/analyses/hot/hot.h"
#include "client/report/framework/output.h"
#include "common/cleanup.h"
#include "common/error.h"

#include <inttypes.h>

enum view {
	BY_FUNCTION,
	BY_LINE,
	BY_OBJECT,
	VIEWS,
};

static const char *const view_names[VIEWS] = {"function", "line", "object"};
static const char *const view_members[VIEWS] = {"functions", "lines", "objects"};
static const char *const pattern_names[PATTERNS] = {"sequential", "strided", "gathered",
						    "random",	  "fixed",   "unknown"};

static int top = 20;
static char *by_option;
static gboolean folded;
static enum view only_view = VIEWS;

static const GOptionEntry options[] = {
	{"top", 'n', 0, G_OPTION_ARG_INT, &top, "Rows in each table (default: 20; 0: all)", "N"},
	{"by", 0, 0, G_OPTION_ARG_STRING, &by_option,
	 "Only one table, or the last folded frame: function, line or object", "WHAT"},
	{"folded", 0, 0, G_OPTION_ARG_NONE, &folded, "Print call stacks for a flame graph", NULL},
	{0},
};

static void print_folded(const json_t *result, FILE *out)
{
	size_t i = 0;
	const json_t *row = NULL;

	json_array_foreach (json_at(result, "folded"), i, row)
		print_line(out, "%s %" PRIu64, json_text_at(row, "stack"),
			   json_count_at(row, "accesses"));
}

/* Flame graph tools take nothing but the stacks, and add up those that repeat. */
static bool present_folded(const json_t *report, G_GNUC_UNUSED GError **error)
{
	size_t i = 0;
	const json_t *result = NULL;

	print_folded(report, stdout);
	json_array_foreach (json_at(report, "traces"), i, result)
		print_folded(result, stdout);
	return true;
}

static bool configure(struct analysis *self, GError **error)
{
	if (top < 0)
		return fail(error, ERROR_USAGE, "--top cannot be negative");
	for (enum view view = 0; by_option && view < VIEWS; view++)
		if (!g_ascii_strcasecmp(g_strstrip(by_option), view_names[view]) ||
		    !g_ascii_strcasecmp(by_option, view_members[view]))
			only_view = view;
	if (by_option && only_view == VIEWS)
		return fail(error, ERROR_USAGE, "--by: '%s' is not function, line or object",
			    by_option);
	if (folded)
		self->present = present_folded;
	return true;
}

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	return hot_new(trace, !folded		     ? STACKS_NONE
			      : only_view == BY_LINE ? STACKS_OF_LINES
						     : STACKS_OF_FUNCTIONS);
}

static uint64_t accesses_of(const struct traffic *traffic)
{
	return traffic->count[0] + traffic->count[1];
}

struct group {
	struct traffic traffic;
	const struct cell *busiest, *most_strided;
};

static void group_add(struct group *group, const struct cell *cell)
{
	const struct traffic *traffic = &cell->traffic;

	group->traffic.count[0] += traffic->count[0];
	group->traffic.count[1] += traffic->count[1];
	group->traffic.bytes += traffic->bytes;
	for (size_t i = 0; i < PATTERNS; i++)
		group->traffic.patterns[i] += traffic->patterns[i];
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
	json_t *place = place_to_json(places_of(trace->places, busiest->instruction));
	json_t *object = object_to_json(trace->objects, busiest->object);
	json_t *row = view == BY_OBJECT ? object : place;

	with_traffic(row, &group->traffic);
	json_object_set_new(row, "share", json_real((double)accesses_of(&group->traffic) / total));
	add_patterns(row, group);
	json_object_set_new(row, "busiest", view == BY_OBJECT ? place : object);
	return row;
}

static int by_falling_accesses(const void *a, const void *b)
{
	uint64_t first = accesses_of(&((const struct group *)a)->traffic);
	uint64_t second = accesses_of(&((const struct group *)b)->traffic);

	return (first < second) - (first > second);
}

static uint32_t group_index(struct trace *trace, enum view view, const struct cell *cell)
{
	if (view == BY_OBJECT)
		return cell->object->index;

	const struct place *place = places_of(trace->places, cell->instruction);

	return view == BY_LINE ? place->line_index : place->function_index;
}

static json_t *view_rows(const struct hot *hot, enum view view, uint64_t total)
{
	g_autoptr(GArray) groups = g_array_new(false, true, sizeof(struct group));
	json_t *rows = json_array();

	for (guint i = 0; i < hot->cells->len; i++) {
		uint32_t index = group_index(hot->trace, view, hot->cells->pdata[i]);

		if (index >= groups->len)
			g_array_set_size(groups, index + 1);
		group_add(&g_array_index(groups, struct group, index), hot->cells->pdata[i]);
	}
	g_array_sort(groups, by_falling_accesses);
	for (guint i = 0; i < groups->len && (!top || i < (guint)top); i++) {
		const struct group *group = &g_array_index(groups, struct group, i);

		if (group->busiest)
			json_array_append_new(rows, group_row(hot->trace, view, group, total));
	}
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
		for (const struct call_node *node = hot->calls.nodes->pdata[cell->stack];
		     node->call; node = hot->calls.nodes->pdata[node->parent])
			prepend_frames(stack, places_of(trace->places, node->call));
		return;
	}

	size_t size = 0;
	const uint64_t *id =
		tracerd_reader_note(trace->reader, TRACERD_NOTE_SNAPSHOT_STACK, cell->stack, &size);

	if (!id || size < sizeof(*id))
		return;

	g_autoptr(GPtrArray) frames = objects_stack(trace->objects, cell->object->space, *id);

	/* The first is where the thread was, which the instruction itself says better. */
	for (guint i = 1; i < frames->len; i++)
		prepend_frames(stack, frames->pdata[i]);
}

static json_t *folded_rows(const struct hot *hot)
{
	g_autoptr(json_t) by_stack = json_object();
	json_t *rows = json_array();

	for (guint i = 0; i < hot->cells->len; i++) {
		const struct cell *cell = hot->cells->pdata[i];
		const struct place *place = places_of(hot->trace->places, cell->instruction);
		g_autoptr(GString) stack = g_string_new(place->frames);

		prepend_callers(hot, cell, stack);
		if (only_view == BY_LINE || only_view == BY_OBJECT) {
			g_autofree char *leaf =
				g_strdup(only_view == BY_LINE
						 ? place->location
						 : object_name(hot->trace->objects, cell->object));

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
	json_rank(rows, "accesses", 0);
	return rows;
}

static json_t *finish(void *state, G_GNUC_UNUSED GError **error)
{
	const struct hot *hot = state;
	struct group all = {0};

	for (guint i = 0; i < hot->cells->len; i++)
		group_add(&all, hot->cells->pdata[i]);

	json_t *result = with_traffic(json_object(), &all.traffic);

	for (enum view view = 0; view < VIEWS; view++)
		if (!folded && (only_view == VIEWS || only_view == view))
			json_object_set_new(result, view_members[view],
					    view_rows(hot, view, accesses_of(&all.traffic)));
	if (folded)
		json_object_set_new(result, "folded", folded_rows(hot));
	return result;
}

#define TRAFFIC_COLUMNS                                                               \
	{"share", "share", COLUMN_PERCENT}, {"reads", "reads", COLUMN_COUNT},         \
		{"writes", "writes", COLUMN_COUNT}, {"bytes", "bytes", COLUMN_BYTES}, \
	{                                                                             \
		"pattern", "pattern", COLUMN_TEXT                                     \
	}

static void print_view(FILE *out, const char *title, const json_t *rows,
		       const struct column *columns)
{
	g_autoptr(json_t) shown = json_deep_copy(rows);
	size_t i = 0;
	json_t *row = NULL;

	json_array_foreach (shown, i, row)
		if (json_at(row, "stride"))
			json_object_set_new(row, "pattern",
					    json_sprintf("strided %" PRId64,
							 (int64_t)json_count_at(row, "stride")));
	print_table(out, title, shown, columns);
}

static void print(const json_t *result, FILE *out)
{
	static const struct column totals[] = {
		{"reads", "reads", COLUMN_COUNT},
		{"writes", "writes", COLUMN_COUNT},
		{"bytes", "bytes", COLUMN_BYTES},
		{0},
	};
	static const struct column functions[] = {
		TRAFFIC_COLUMNS,
		{"module", "module", COLUMN_TEXT},
		{"function", "function", COLUMN_TEXT},
		{0},
	};
	static const struct column lines[] = {
		TRAFFIC_COLUMNS,
		{"line", "location", COLUMN_TEXT},
		{"function", "function", COLUMN_TEXT},
		{"busiest object", "busiest.name", COLUMN_TEXT},
		{0},
	};
	static const struct column objects[] = {
		TRAFFIC_COLUMNS,
		{"kind", "kind", COLUMN_TEXT},
		{"size", "size", COLUMN_BYTES},
		{"object", "name", COLUMN_TEXT},
		{"busiest line", "busiest.location", COLUMN_TEXT},
		{0},
	};

	fputc('\n', out);
	print_fields(out, result, totals);
	print_view(out, "Functions", json_at(result, "functions"), functions);
	print_view(out, "Source lines", json_at(result, "lines"), lines);
	print_view(out, "Data objects", json_at(result, "objects"), objects);
}

struct analysis hot_analysis = {
	.name = "hot",
	.summary = "Accesses by function, source line and data object",
	.flags = ANALYSIS_OBJECTS | ANALYSIS_ESTIMATES,
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_ACCESSES,
	.start = start,
	.consume = hot_consume,
	.finish = finish,
	.free = hot_free,
	.print = print,
	.totals = (const char *const[]){"accesses", "reads", "writes", "bytes", NULL},
};
