#include "client/report/analyses/reuse/censored.h"

#include <math.h>

#define SHORTEST_INTERVAL_BITS 10
#define BAR_WIDTH 40
#define INTERVALS_PRINTED 16

static char *granularity_text;
static uint64_t granularity;
static gboolean every_distance;

static const GOptionEntry options[] = {
	{"granularity", 0, 0, G_OPTION_ARG_STRING, &granularity_text,
	 "Size of a line (default: the traced machine's)", "SIZE"},
	{"every-distance", 0, 0, G_OPTION_ARG_NONE, &every_distance,
	 "Give each distance its own row, not a range", NULL},
	{0},
};

struct reuse {
	struct trace *trace;
	struct distances *distances;
	struct censored censored;
	unsigned shift;
};

static bool configure(struct analysis *self, GError **error)
{
	if (settings.objects)
		self->flags |= ANALYSIS_OBJECTS;
	return option_power_of_two("--granularity", granularity_text, 1, &granularity, error);
}

static void *start(struct trace *trace, G_GNUC_UNUSED GError **error)
{
	struct reuse *reuse = SCOPE_NEW(struct reuse, 1);

	reuse->trace = trace;
	reuse->distances = distances_new(SHORTEST_INTERVAL_BITS);
	reuse->shift = __builtin_ctzll(granularity ? granularity : trace->line_size);
	return reuse;
}

static bool consume(void *state, const struct tracerd_batch *batch, GError **error)
{
	struct reuse *reuse = state;
	struct trace *trace = reuse->trace;

	FOR_EACH_RECORD (access, batch) {
		if (!record_is_read_or_write(access) || !access->size ||
		    (G_UNLIKELY(trace->narrowed) &&
		     !selects_access(trace, access->instruction,
				     trace->objects ? field_of(trace->objects, batch, access)
						    : NULL)))
			continue;

		uint64_t line = access->address >> reuse->shift;
		uint64_t more = ((access->address + access->size - 1) >> reuse->shift) - line;

		if (more >= DISTANCES_MAX_LINES - reuse->distances->lines)
			return fail(error, ERROR_REFUSED,
				    "reuse takes %u lines at most; raise --granularity",
				    DISTANCES_MAX_LINES);
		for (uint64_t j = 0; j <= more; j++) {
			uint64_t distance =
				distances_touch(reuse->distances, batch->space, line + j);

			if (trace->bursts)
				censored_count(&reuse->censored, reuse->distances, distance);
		}
	}
	return true;
}

static void scale(void *state, struct scaler *scaler)
{
	struct reuse *reuse = state;

	if (scaler->action == SCALER_ADDS)
		distances_forget(reuse->distances);
	SCALE(scaler, &reuse->censored);
}

static uint64_t touches_at(const struct distances *distances, uint64_t from, uint64_t end)
{
	const uint64_t *histogram = distances->histogram.items;
	uint64_t sum = 0;

	for (uint64_t i = from; i < MIN(end, distances->histogram.count); i++)
		sum += histogram[i];
	return sum;
}

static json_t *histogram_to_json(const struct distances *distances)
{
	uint64_t left = distances->touches - distances->lines;
	json_t *rows = json_array();

	for (uint64_t from = 0, end = 1; left; from = end, end += every_distance ? 1 : end) {
		uint64_t count = touches_at(distances, from, end);

		if (count || !every_distance)
			json_array_append_new(
				rows, json_pack("{s:I s:I s:I}", "from", (json_int_t)from, "to",
						(json_int_t)end - 1, "count", (json_int_t)count));
		left -= count;
	}
	return rows;
}

/* A fully associative LRU cache of n lines hits all distances below n. Four sizes to an octave. */
static json_t *curve_to_json(const struct distances *distances, unsigned shift)
{
	uint64_t misses = distances->touches;
	json_t *rows = json_array();

	for (uint64_t from = 0, lines = 1; from < distances->lines;
	     from = lines, lines += MAX(1, UINT64_C(1) << (63 - __builtin_clzll(lines)) >> 2)) {
		misses -= touches_at(distances, from, lines);
		json_array_append_new(rows,
				      json_pack("{s:I s:I s:f}", "size", (json_int_t)lines << shift,
						"misses", (json_int_t)misses, "miss_ratio",
						share_of(misses, distances->touches)));
	}
	return rows;
}

static void add_statistics(json_t *result, const struct distances *distances)
{
	const uint64_t *histogram = distances->histogram.items;
	uint64_t reuses = distances->touches - distances->lines, seen = 0;
	double mean = 0, variance = 0;

	if (!reuses)
		return;
	for (size_t i = 0; i < distances->histogram.count; i++) {
		mean += i * share_of(histogram[i], reuses);
		if (2 * seen < reuses && 2 * (seen + histogram[i]) >= reuses)
			json_set_count(result, "median", i);
		seen += histogram[i];
	}
	for (size_t i = 0; i < distances->histogram.count; i++)
		variance += (i - mean) * (i - mean) * share_of(histogram[i], reuses);
	json_object_set_new(result, "mean", json_real(mean));
	json_object_set_new(result, "deviation", json_real(sqrt(variance)));
}

static json_t *working_set_to_json(const struct distances *distances, unsigned shift)
{
	const struct working_set *scale = &distances->scales[distances->finest];
	uint64_t interval = UINT64_C(1) << distances->finest;
	json_t *sizes = json_array();

	for (uint32_t i = 0; i < scale->count; i++)
		json_array_append_new(sizes, json_integer(scale->points[i] << shift));
	if (distances->touches % interval)
		json_array_append_new(
			sizes,
			json_integer((scale->start ? scale->open : distances->lines) << shift));
	return json_pack("{s:I s:o}", "interval", (json_int_t)interval, "sizes", sizes);
}

static void find(json_t *result, const struct distances *distances)
{
	uint64_t tolerated = distances->lines + (distances->touches - distances->lines) / 100;

	FOR_EACH_JSON (point, json_at(result, "curve")) {
		if (json_count_at(point, "misses") > tolerated)
			continue;

		add_finding(result, "working_set", false, NULL,
			    "The program touches %s of data. A cache of %s serves 99%% of its "
			    "reuse, and %.1f%% of accesses are first touches that no cache serves.",
			    size_text(json_count_at(result, "footprint")),
			    size_text(json_count_at(point, "size")),
			    100 * share_of(distances->lines, distances->touches));
		return;
	}
}

static json_t *finish(void *state, G_GNUC_UNUSED GError **error)
{
	const struct reuse *reuse = state;
	const struct distances *distances = reuse->distances;
	json_t *result = json_pack("{s:[]}", "findings");

	json_set_count(result, "granularity", UINT64_C(1) << reuse->shift);
	if (reuse->trace->bursts) {
		censored_report(&reuse->censored, reuse->shift, result);
		return result;
	}
	json_set_count(result, "accesses", distances->touches);
	json_set_count(result, "touched_lines", distances->lines);
	json_set_count(result, "footprint", distances->lines << reuse->shift);
	add_statistics(result, distances);
	json_object_set_new(result, "histogram", histogram_to_json(distances));
	json_object_set_new(result, "curve", curve_to_json(distances, reuse->shift));
	json_object_set_new(result, "working_set", working_set_to_json(distances, reuse->shift));
	find(result, distances);
	return result;
}

static json_t *bar(double share)
{
	g_autofree char *text = g_strnfill(lround(CLAMP(share, 0, 1) * BAR_WIDTH), '#');

	return json_string(text);
}

static void print_histogram(const json_t *result, FILE *out)
{
	g_autoptr(json_t) rows = json_deep_copy(json_at(result, "histogram"));

	FOR_EACH_JSON (row, rows)
		json_object_set_new(row, "bar",
				    bar(share_of(json_count_at(row, "count"),
						 json_count_at(result, "accesses"))));
	print_table(out, "Reuse distance, in lines", rows,
		    COLUMNS({"from", "from", COLUMN_COUNT}, {"to", "to", COLUMN_COUNT},
			    {"accesses", "count", COLUMN_COUNT}, {"", "bar", COLUMN_TEXT}));
}

static void print_curve(const json_t *result, FILE *out)
{
	const json_t *curve = json_at(result, "curve");
	g_autoptr(json_t) rows = json_array();

	FOR_EACH_JSON (point, curve)
		if (__builtin_popcountll(json_count_at(point, "size")) == 1 ||
		    point_index + 1 == json_array_size(curve))
			json_array_append(rows, point);
	print_table(out, "Misses in a fully associative LRU cache", rows,
		    COLUMNS({"size", "size", COLUMN_BYTES}, {"misses", "misses", COLUMN_COUNT},
			    {"ratio", "miss_ratio", COLUMN_PERCENT}));
}

static void print_working_set(const json_t *result, FILE *out)
{
	const json_t *sizes = json_at(result, "working_set.sizes");
	uint64_t interval = json_count_at(result, "working_set.interval");
	size_t count = json_array_size(sizes);
	size_t step = (count + INTERVALS_PRINTED - 1) / INTERVALS_PRINTED;
	g_autofree char *title =
		g_strdup_printf("Largest working set over %s accesses", count_text(interval));
	g_autoptr(json_t) rows = json_array();

	for (size_t first = 0; first < count; first += step) {
		json_int_t largest = 0;

		for (size_t i = first; i < first + step; i++)
			largest = MAX(largest, json_integer_value(json_array_get(sizes, i)));
		json_array_append_new(
			rows,
			json_pack("{s:I s:I s:o}", "from", (json_int_t)first * (json_int_t)interval,
				  "size", largest, "bar",
				  bar(share_of(largest, json_count_at(result, "footprint")))));
	}
	print_table(out, title, rows,
		    COLUMNS({"from access", "from", COLUMN_COUNT}, {"size", "size", COLUMN_BYTES},
			    {"", "bar", COLUMN_TEXT}));
}

static void print(const json_t *result, FILE *out)
{
	static const struct column totals[] = {
		{"accesses", "accesses", COLUMN_COUNT},
		{"  of unknown reuse", "unknown", COLUMN_COUNT},
		{"line size", "granularity", COLUMN_BYTES},
		{"lines touched", "touched_lines", COLUMN_COUNT},
		{"mean distance", "mean", COLUMN_REAL},
		{"median", "median", COLUMN_COUNT},
		{"standard deviation", "deviation", COLUMN_REAL},
		{0},
	};

	print_findings(result, out);
	print_fields(out, result, totals);
	print_histogram(result, out);
	print_curve(result, out);
	print_working_set(result, out);
}

struct analysis reuse_analysis = {
	.name = "reuse",
	.summary = "Reuse distance, miss-ratio curve and working set",
	.flags = ANALYSIS_WORK | ANALYSIS_NARROWS | ANALYSIS_WARMS,
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_ACCESSES,
	.start = start,
	.consume = consume,
	.scale = scale,
	.finish = finish,
	.print = print,
	.totals = (const char *const[]){"accesses", "footprint", NULL},
};
