#include "client/report/framework/results.h"

#include "client/report/framework/selection.h"

#include <inttypes.h>

/* With so many, a share is right to within 5 points 19 times in 20. */
#define ENOUGH_SAMPLES 400

const struct column function_columns[] = {{"function", "function", COLUMN_TEXT}, {0}};
const struct column line_columns[] = {
	{"line", "location", COLUMN_TEXT}, {"function", "function", COLUMN_TEXT}, {0}};
const struct column object_columns[] = {{"object", "name", COLUMN_TEXT}, {0}};
const struct column field_columns[] = {
	{"tid", "tid", COLUMN_ID}, {"field", "name", COLUMN_TEXT}, {0}};

struct topology *trace_topology(struct trace *trace)
{
	json_t *json =
		settings.topology ? settings.topology->json : json_at(trace->header, "topology");
	/* Traces are read on several threads, and none may touch the counts of shared JSON. */
	g_autoptr(json_t) copy = json_deep_copy(json);
	g_autoptr(GError) error = NULL;
	struct topology *topology = copy ? topology_from_json(copy, &error) : NULL;

	if (error)
		trace_warn(trace, "the traced machine's topology is unusable: %s", error->message);
	return OWNED(topology, topology_free);
}

static void set_at(json_t *object, const char *path, uint64_t count)
{
	const char *dot = strchr(path, '.');

	if (dot) {
		if (!json_object_getn(object, path, dot - path))
			json_object_setn_new(object, path, dot - path, json_object());
		object = json_object_getn(object, path, dot - path);
	}
	json_set_count(object, dot ? dot + 1 : path, count);
}

json_t *counters_to_json(const struct counters *counters, const void *values, json_t *row)
{
	for (size_t i = 0; i < counters->count; i++)
		if (counters->paths[i])
			set_at(row, counters->paths[i], ((const uint64_t *)values)[i]);
	return row;
}

struct ranking {
	const struct counters *counters;
	const uint64_t *values;
	size_t first; /* the counter that decides */
};

/* By the chosen counter, then by all in their order. */
static int compare_rows(const void *first, const void *second, void *context)
{
	const struct ranking *ranking = context;
	const struct counters *counters = ranking->counters;
	const uint64_t *a = ranking->values + *(const size_t *)first * counters->count;
	const uint64_t *b = ranking->values + *(const size_t *)second * counters->count;
	size_t i = ranking->first;

	for (size_t next = 0; a[i] == b[i] && next < counters->count; next++)
		i = next;
	return COMPARE(b[i], a[i]);
}

static const uint64_t *row_values(const struct counters *counters, const struct dense *values,
				  size_t row)
{
	return (const uint64_t *)values->items + row * counters->count;
}

static bool is_empty(const struct counters *counters, const uint64_t *row)
{
	uint64_t any = 0;

	for (size_t i = 0; i < counters->count; i++)
		any |= counters->paths[i] ? row[i] : 0;
	return !any;
}

static size_t deciding_counter(const struct counters *counters)
{
	for (size_t i = 0; settings.sort && i < counters->count; i++) {
		const char *path = counters->paths[i], *dot = path ? strchr(path, '.') : NULL;

		if (path && (!g_ascii_strcasecmp(path, settings.sort) ||
			     (dot && !g_ascii_strcasecmp(dot + 1, settings.sort))))
			return i;
	}
	return counters->rank;
}

/* The positions, as size_t, of the top rows that are not all zero. */
static GArray *rank_rows(const struct counters *counters, const struct dense *values)
{
	struct ranking ranking = {counters, values->items, deciding_counter(counters)};
	GArray *order = g_array_new(false, false, sizeof(size_t));

	for (size_t row = 0; row < values->count; row++)
		if (!is_empty(counters, row_values(counters, values, row)))
			g_array_append_val(order, row);
	g_array_sort_with_data(order, compare_rows, &ranking);
	if (settings.top && order->len > (guint)settings.top)
		g_array_set_size(order, settings.top);
	return order;
}

static json_t *code_table(struct trace *trace, const struct counters *counters,
			  const struct dense *values, const struct dense *instructions,
			  bool by_line)
{
	const struct tracerd_instruction *const *instruction = instructions->items;
	struct dense *sums = SCOPE_NEW(struct dense, 1), *places = SCOPE_NEW(struct dense, 1);
	struct dense *numbers = SCOPE_NEW(struct dense, 1);
	size_t rows = 0;
	json_t *table = json_array();

	for (size_t i = 0; i < MIN(instructions->count, values->count); i++) {
		if (!instruction[i] || is_empty(counters, row_values(counters, values, i)) ||
		    !selects_code(trace, instruction[i]))
			continue;

		const struct place *place = place_of(trace->program, instruction[i]);
		size_t *number = DENSE_AT(numbers, size_t,
					  by_line ? place->line_index : place->function_index);

		/* Ties keep the trace's order. The model's depends on which analysis asked first.
		 */
		*number = *number ?: ++rows;

		size_t row = *number - 1, size = counters->count * sizeof(uint64_t);

		add_counts(dense_item(sums, row, size), row_values(counters, values, i), size);
		*DENSE_AT(places, const struct place *, row) = place;
	}

	g_autoptr(GArray) order = rank_rows(counters, sums);

	FOR_EACH (size_t, row, order) {
		const struct place *place = *DENSE_AT(places, const struct place *, *row);
		json_t *json = by_line ? place_to_json(place)
				       : json_pack("{s:s s:s}", "function", place->function,
						   "module", place->module);

		json_array_append_new(
			table, counters_to_json(counters, row_values(counters, sums, *row), json));
	}
	return table;
}

void add_code_tables(json_t *result, struct trace *trace, const struct counters *counters,
		     const struct dense *values, const struct dense *instructions)
{
	json_object_set_new(result, "functions",
			    code_table(trace, counters, values, instructions, false));
	json_object_set_new(result, "source_lines",
			    code_table(trace, counters, values, instructions, true));
}

static json_t *object_table(struct trace *trace, const struct counters *counters,
			    const struct dense *values, bool of_fields)
{
	struct dense *sums = SCOPE_NEW(struct dense, 1);
	size_t size = counters->count * sizeof(uint64_t);
	json_t *table = json_array();

	for (size_t i = 0; i < MIN(values->count, trace->objects->all.count); i++) {
		const struct object *object = objects_get(trace->objects, i);

		if (!of_fields || object->kind == OBJECT_FIELD)
			add_counts(dense_item(sums, of_fields ? i : object->whole->index, size),
				   row_values(counters, values, i), size);
	}

	g_autoptr(GArray) order = rank_rows(counters, sums);

	FOR_EACH (size_t, row, order) {
		json_t *json = (of_fields ? field_to_json : object_to_json)(
			trace->objects, objects_get(trace->objects, *row));

		json_array_append_new(
			table, counters_to_json(counters, row_values(counters, sums, *row), json));
	}
	return table;
}

void add_object_table(json_t *result, struct trace *trace, const struct counters *counters,
		      const struct dense *values)
{
	json_object_set_new(result, "objects", object_table(trace, counters, values, false));
	json_object_set_new(result, "fields", object_table(trace, counters, values, true));
}

void warn_of_few_samples(struct trace *trace, uint64_t samples)
{
	if (samples < ENOUGH_SAMPLES && g_str_equal(trace_engine(trace), "sample"))
		trace_warn(trace,
			   "%" PRIu64
			   " sample%s too few to rank by; for %d or more, sample for longer "
			   "or with a higher --frequency, or use --mode exact",
			   samples, samples == 1 ? " is" : "s are", ENOUGH_SAMPLES);
}

void add_finding(json_t *result, const char *kind, bool problem, const json_t *place,
		 const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	json_array_append_new(json_at(result, "findings"),
			      json_pack("{s:s s:b s:o s:o*}", "kind", kind, "problem", problem,
					"text", json_text(text), "place", json_deep_copy(place)));
}

void add_advice(json_t *result, const struct advice *advice)
{
	json_t *findings = json_at(result, "findings");
	json_t *latest = json_array_get(findings, json_array_size(findings) - 1);

	json_object_set_new(latest, "object", json_text(advice->object));
	json_object_set_new(latest, "evidence", json_text(advice->evidence));
	json_object_set_new(latest, "change", json_text(advice->change));
	json_set_count(latest, "cycles", advice->cycles);
	if (advice->saving)
		json_set_count(latest, "saving", advice->saving);
}

void print_findings(const json_t *result, FILE *out)
{
	FOR_EACH_JSON (finding, json_at(result, "findings")) {
		fputc('\n', out);
		print_line(out, "%s", json_text_at(finding, "text"));
	}
}
