#include "client/report/analyses/sharing/findings.h"
#include "client/report/analyses/sharing/matrix.h"
#include "client/report/analyses/sharing/verdicts.h"
#include "client/report/framework/numalize.h"

/* Beyond these, only the pairs are given. */
#define THREADS_IN_JSON_MATRIX 1024
#define THREADS_IN_TEXT_MATRIX 12

static char *granularity_text;
static uint64_t granularity;

static const GOptionEntry options[] = {
	{"granularity", 0, 0, G_OPTION_ARG_STRING, &granularity_text,
	 "Size of a line (default: the traced machine's)", "SIZE"},
	OPTION_INTERVAL("Also give a matrix for each interval, such as 100ms"),
	OPTION_NUMALIZE,
	OPTION_TOP,
	{0},
};

struct sharing {
	struct trace *trace;
	struct coherence lines;
	struct homes homes;
	struct habits habits;
	struct sparse whole; /* the intervals that are over */
	uint64_t interval;
	uint64_t recorded; /* the accesses of all bursts */
	json_t *intervals;
};

static bool configure(G_GNUC_UNUSED struct analysis *self, GError **error)
{
	return option_power_of_two("--granularity", granularity_text, 1, &granularity, error);
}

static struct object_ref locate(void *context, const struct tracerd_batch *batch,
				const struct tracerd_record *access, uint64_t address)
{
	struct trace *trace = context;
	struct objects *objects = trace->objects;
	const struct extent *extent = address == access->address
					      ? objects_of(objects, batch, access)
					      : objects_at(objects, batch->space, address);
	uint64_t base = extent->base;
	const struct object *field = field_in(objects, extent, access->instruction, address);

	return (struct object_ref){field->index, base,
				   !selects_access(trace, access->instruction, field)};
}

static void *start(struct trace *trace, GError **error)
{
	if (!numalize_prepare(trace, error))
		return NULL;

	struct sharing *sharing = SCOPE_NEW(struct sharing, 1);

	sharing->trace = trace;
	sharing->intervals = OWNED(json_array(), json_decref);
	coherence_init(&sharing->lines,
		       __builtin_ctzll(granularity ? granularity : trace->line_size));
	sharing->lines.locate = locate;
	sharing->lines.context = trace;
	sharing->lines.homes = &sharing->homes;
	sharing->homes.program = trace->program;
	sharing->habits.lines = &sharing->lines;
	sparse_init(&sharing->whole, sizeof(uint64_t), "the communication matrix");
	return sharing;
}

static void write_matrix(void *state, FILE *file)
{
	struct sharing *sharing = state;

	matrix_write_csv(&sharing->lines.matrix, sharing->trace->program->thread_count, file);
}

/* Without --interval, the whole trace is one. */
static bool close_interval(struct sharing *sharing, GError **error)
{
	struct sparse *matrix = &sharing->lines.matrix;
	json_int_t start_ns = sharing->interval * settings.interval;
	g_autofree char *suffix = g_strdup_printf("%u.comm.csv", sharing->lines.shift);

	if (settings.numalize &&
	    !numalize_write(sharing->trace, settings.interval ? sharing->interval : NUMALIZE_WHOLE,
			    suffix, write_matrix, sharing, error))
		return false;
	if (settings.interval)
		json_array_append_new(sharing->intervals,
				      json_pack("{s:I s:o}", "start_ns", start_ns, "pairs",
						matrix_pairs(matrix)));
	matrix_add(&sharing->whole, matrix);
	sparse_empty(matrix);
	sharing->interval++;
	return true;
}

static void skip(void *state, const struct tracerd_batch *batch)
{
	struct sharing *sharing = state;

	sharing->lines.many_threads |= batch->thread > 0;
	homes_follow(&sharing->homes, batch);
}

static bool consume(void *state, const struct tracerd_batch *batch, GError **error)
{
	struct sharing *sharing = state;

	if (batch->thread >= COHERENCE_THREAD_LIMIT)
		return fail(error, ERROR_REFUSED, "sharing takes at most %u threads",
			    COHERENCE_THREAD_LIMIT);
	while (settings.interval && batch->time / settings.interval > sharing->interval)
		if (!numalize_check_interval(batch->time, error) || !close_interval(sharing, error))
			return false;
	homes_follow(&sharing->homes, batch);
	coherence_consume(&sharing->lines, batch);
	if (sharing->trace->exact)
		habits_consume(&sharing->habits, batch);
	return true;
}

static void scale(void *state, struct scaler *scaler)
{
	struct sharing *sharing = state;
	struct coherence *lines = &sharing->lines;

	if (scaler->is_last && scaler->action == SCALER_ADDS)
		coherence_finish(lines);
	if (!scaler->is_last || scaler->action == SCALER_ADDS)
		sharing->recorded += lines->accesses;
	SCALE(scaler, &lines->accesses);
	SCALE(scaler, &lines->transfers);
	SCALE_DENSE(scaler, &lines->by_object, struct transfers);
	SCALE_DENSE(scaler, &lines->by_instruction, struct transfers);
	lines->scale = share_of(lines->accesses, sharing->recorded);
}

/* Arrays of arrays of counts, each from this position on. */
static json_t *scaled(const struct sharing *sharing, json_t *rows, size_t first)
{
	FOR_EACH_JSON (row, rows)
		FOR_EACH_JSON (count, row)
			if (count_index >= first)
				json_integer_set(
					count, (json_int_t)coherence_scaled(
						       &sharing->lines, json_integer_value(count)));
	return rows;
}

static uint64_t sum_of(const json_t *pairs)
{
	uint64_t sum = 0;

	FOR_EACH_JSON (pair, pairs)
		sum += json_integer_value(json_array_get(pair, 2));
	return sum;
}

static json_t *finish(void *state, GError **error)
{
	struct sharing *sharing = state;
	uint32_t count = sharing->trace->program->thread_count;

	if (!close_interval(sharing, error))
		return NULL;
	if (!sharing->trace->bursts)
		coherence_finish(&sharing->lines);

	json_t *result = json_pack("{s:[]}", "findings");
	json_t *pairs = scaled(sharing, matrix_pairs(&sharing->whole), 2), *threads = json_array();

	json_set_count(result, "granularity", UINT64_C(1) << sharing->lines.shift);
	json_set_count(result, "accesses", sharing->lines.accesses);
	json_set_count(result, "touched_lines", sharing->lines.count);
	json_set_count(result, "shared_lines", sharing->lines.shared_count);
	json_set_count(result, "communication", sum_of(pairs));
	verdicts_report(result, sharing->trace, &sharing->lines);
	sharing_find(result, sharing->trace, &sharing->habits);
	for (uint32_t i = 0; i < count; i++)
		json_array_append_new(threads, thread_to_json(sharing->trace->program, i));
	json_object_set_new(result, "threads", threads);
	json_object_set_new(result, "pairs", pairs);
	if (count <= THREADS_IN_JSON_MATRIX)
		json_object_set_new(result, "matrix",
				    scaled(sharing, matrix_rows(&sharing->whole, count), 0));
	if (settings.interval)
		json_object_set(result, "intervals", sharing->intervals);
	return result;
}

static json_t *ranked_pairs(const json_t *pairs, size_t limit)
{
	g_autoptr(json_t) rows = json_array();

	FOR_EACH_JSON (pair, pairs)
		json_array_append_new(
			rows, json_pack("{s:o s:O}", "threads",
					json_sprintf("T%lld - T%lld",
						     json_integer_value(json_array_get(pair, 0)),
						     json_integer_value(json_array_get(pair, 1))),
					"count", json_array_get(pair, 2)));
	return json_sorted(rows, "count", true, limit);
}

static void print_communication(const json_t *result, FILE *out)
{
	size_t threads = json_array_size(json_at(result, "threads"));
	g_auto(GStrv) names = memory_zeroed(threads + 1, sizeof(char *), "the threads");
	g_autoptr(json_t) pairs = ranked_pairs(json_at(result, "pairs"), settings.top);

	for (size_t i = 0; i < threads; i++)
		names[i] = g_strdup_printf("T%zu", i);
	if (threads > 1 && threads <= THREADS_IN_TEXT_MATRIX)
		print_matrix(out, "Communication", json_at(result, "matrix"), names);
	else
		print_table(out, "Pairs that communicate most (--json has the matrix)", pairs,
			    COLUMNS({"count", "count", COLUMN_COUNT},
				    {"threads", "threads", COLUMN_TEXT}));
}

static void print_intervals(const json_t *result, FILE *out)
{
	g_autoptr(json_t) rows = json_array();

	FOR_EACH_JSON (interval, json_at(result, "intervals")) {
		g_autofree char *from = format_duration(json_count_at(interval, "start_ns"));
		g_autoptr(json_t) pairs = ranked_pairs(json_at(interval, "pairs"), 1);

		json_array_append_new(rows,
				      json_pack("{s:s s:I s:O*}", "from", from, "all",
						(json_int_t)sum_of(json_at(interval, "pairs")),
						"top", json_array_get(pairs, 0)));
	}
	print_table(out, "By interval", rows,
		    COLUMNS({"from", "from", COLUMN_TEXT}, {"communication", "all", COLUMN_COUNT},
			    {"busiest pair", "top.threads", COLUMN_TEXT},
			    {"its count", "top.count", COLUMN_COUNT}));
}

static void print(const json_t *result, FILE *out)
{
	static const struct column totals[] = {
		{"accesses", "accesses", COLUMN_COUNT},
		{"line size", "granularity", COLUMN_BYTES},
		{"lines touched", "touched_lines", COLUMN_COUNT},
		{"  by several threads", "shared_lines", COLUMN_COUNT},
		{"transfers", "transfers", COLUMN_COUNT},
		{"  true sharing", "true_transfers", COLUMN_COUNT},
		{"  false sharing", "false_transfers", COLUMN_COUNT},
		{0},
	};

	print_findings(result, out);
	print_fields(out, result, totals);
	print_communication(result, out);
	print_intervals(result, out);
	verdicts_print(result, out);
}

struct analysis sharing_analysis = {
	.name = "sharing",
	.summary = "Communication between threads; true and false sharing by object",
	.flags = ANALYSIS_OBJECTS | ANALYSIS_ESTIMATES | ANALYSIS_NARROWS | ANALYSIS_WARMS,
	.sort_keys = (const char *const[]){"transfers", "true_transfers", "false_transfers", NULL},
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_ACCESSES,
	.start = start,
	.consume = consume,
	.skip = skip,
	.scale = scale,
	.finish = finish,
	.print = print,
	.totals = (const char *const[]){"accesses", "communication", "transfers", "true_transfers",
					"false_transfers", NULL},
};
