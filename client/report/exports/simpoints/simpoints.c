/* trace-report simpoints: a few weighted windows that stand for a run, as a simulator's files. */
#include "client/common/private_file.h"
#include "client/report/analyses/cache/setup.h"
#include "client/report/exports/exporter.h"
#include "client/report/exports/simpoints/clusters.h"
#include "proto/reader.h"

#include <math.h>

#define USUAL_INTERVALS 200
#define SHORTEST_INTERVAL 10000
#define LONGEST_USUAL_INTERVAL 100000000
#define WARM_UP_INTERVALS 8
#define LONGEST_USUAL_WARM_UP 50000000

static char *format_option, *directory, *interval_option, *warm_up_option;
static int most_points = 30;
static uint64_t asked_interval, asked_warm_up;
static const struct format *format = &champsim_format;

static const GOptionEntry options[] = {
	{"format", 'f', 0, G_OPTION_ARG_STRING, &format_option, "champsim (default) or drmemtrace",
	 "FORMAT"},
	{"output", 'o', 0, G_OPTION_ARG_FILENAME, &directory,
	 "A new directory for the windows; without it they are only listed", "DIR"},
	{"interval", 'i', 0, G_OPTION_ARG_STRING, &interval_option,
	 "Instructions in a window (default: about 1/200 of the run)", "N"},
	{"warmup", 0, 0, G_OPTION_ARG_STRING, &warm_up_option,
	 "Instructions before each (default: 8 windows, up to 50M)", "N"},
	{"max-points", 0, 0, G_OPTION_ARG_INT, &most_points,
	 "At most so many windows (default: 30)", "N"},
	{"level", 0, 0, G_OPTION_ARG_STRING_ARRAY, &setup_options.changes,
	 "Set a cache whose misses the windows should match, as in L2=512K,8", "LEVEL=SPEC"},
	{0},
};

static const char *const figure_names[FIGURE_FIRST_PROBE] = {"accesses", "L1D", "L2", "last_level"};

struct simpoints {
	struct trace *trace;
	struct layout *layout;
	struct dense lengths,
		passed; /* uint64_t, by thread: all instructions, and those left out */
	uint64_t instructions;
	uint32_t thread;
	struct intervals *intervals; /* NULL until the thread is chosen */
};

static bool configure(G_GNUC_UNUSED struct analysis *self, GError **error)
{
	unsigned chosen = find_word(format_option ?: "champsim",
				    (const char *[]){"champsim", "drmemtrace"}, 2);

	format = chosen ? &drmemtrace_format : &champsim_format;
	if (chosen == 2)
		return fail(error, ERROR_USAGE, "--format must be champsim or drmemtrace");
	if (most_points < 1)
		return fail(error, ERROR_USAGE, "--max-points must be at least 1");
	if (directory && strstr(directory, "%t"))
		return fail(error, ERROR_USAGE,
			    "-o: the windows are of one thread, so %%t has no meaning");
	return setup_configure(error) &&
	       option_number("--interval", interval_option, parse_count, &asked_interval, error) &&
	       option_number("--warmup", warm_up_option, parse_count, &asked_warm_up, error) &&
	       (!interval_option || asked_interval >= SHORTEST_INTERVAL ||
		fail(error, ERROR_USAGE, "--interval must be at least %d", SHORTEST_INTERVAL));
}

static bool prepare_directory(GError **error)
{
	if (g_mkdir_with_parents(directory, PRIVATE_DIRECTORY_MODE) < 0)
		return fail_errno(error, "cannot make the directory %s", directory);

	g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);

	return !listing || !g_dir_read_name(listing) ||
	       fail(error, ERROR_USAGE,
		    "%s already has files; remove them, or name a new directory", directory);
}

static uint64_t *length_of(struct simpoints *simpoints, uint32_t thread)
{
	return DENSE_AT(&simpoints->lengths, uint64_t, thread);
}

static void *start(struct trace *trace, GError **error)
{
	struct simpoints *simpoints = SCOPE_NEW(struct simpoints, 1);
	size_t count = 0;
	const struct chunk_summary *chunks = reader_index(trace->reader, &count);

	if (!chunks || trace->bursts || g_str_equal(trace->name, "-")) {
		fail(error, ERROR_UNSUPPORTED,
		     "simpoints reads its trace twice, and needs a whole file of --mode exact");
		return NULL;
	}
	simpoints->trace = trace;
	FOR_EACH_ITEM (const struct chunk_summary, chunk, chunks, count) {
		uint64_t length = *length_of(simpoints, chunk->thread) += chunk->instructions;

		simpoints->instructions += chunk->instructions;
		if (length > *length_of(simpoints, simpoints->thread))
			simpoints->thread = chunk->thread;
	}
	simpoints->layout = setup_layout(trace, error);
	return simpoints->layout && (!directory || prepare_directory(error)) ? simpoints : NULL;
}

/* One digit, and zeros. */
static uint64_t usual_interval(uint64_t instructions)
{
	uint64_t length = CLAMP(instructions / USUAL_INTERVALS, SHORTEST_INTERVAL,
				LONGEST_USUAL_INTERVAL),
		 unit = 1;

	while (length / unit >= 10)
		unit *= 10;
	return length - length % unit;
}

static bool consume(void *state, const struct tracerd_batch *batch, G_GNUC_UNUSED GError **error)
{
	struct simpoints *simpoints = state;

	if (!simpoints->intervals && batch->count > batch->events &&
	    (simpoints->trace->filtered || batch->thread == simpoints->thread)) {
		simpoints->thread = batch->thread;
		simpoints->intervals = intervals_new(
			simpoints->layout,
			asked_interval ?: usual_interval(*length_of(simpoints, batch->thread)));
		simpoints->intervals->position =
			*DENSE_AT(&simpoints->passed, uint64_t, batch->thread);
	}
	if (simpoints->intervals && batch->thread == simpoints->thread)
		intervals_take(simpoints->intervals, batch);
	return true;
}

static void skip(void *state, const struct tracerd_batch *batch)
{
	struct simpoints *simpoints = state;
	uint64_t *passed = DENSE_AT(&simpoints->passed, uint64_t, batch->thread);
	uint64_t before = *passed;

	FOR_EACH_RECORD (run, batch)
		*passed += run->kind == TRACERD_BLOCK ? run->size : 0;
	if (simpoints->intervals && batch->thread == simpoints->thread && *passed > before) {
		intervals_finish(simpoints->intervals);
		simpoints->intervals->position += *passed - before;
	}
}

static json_t *describe_point(const struct intervals *intervals, const struct point *point)
{
	const struct interval *interval =
		&g_array_index(intervals->all, struct interval, point->interval);
	uint64_t usual = MIN(WARM_UP_INTERVALS * intervals->length, LONGEST_USUAL_WARM_UP);
	uint64_t warm_up = MIN(warm_up_option ? asked_warm_up : usual, interval->start);
	json_t *row = json_pack("{s:f}", "weight", point->weight);

	json_set_count(row, "interval", point->interval);
	json_set_count(row, "start", interval->start);
	json_set_count(row, "warmup", warm_up);
	json_set_count(row, "instructions", MIN(interval->instructions, intervals->length));
	if (directory)
		json_object_set_new(
			row, "file",
			json_sprintf("point-%" PRIu64 ".%s", point->interval,
				     format == &champsim_format ? "champsimtrace.gz" : "dir"));
	return row;
}

static bool is_of_thread(void *context, const struct chunk_summary *chunk)
{
	return chunk->thread == *(const uint32_t *)context;
}

/* A window's warm-up can overlap the windows before it. */
static bool feed(const GPtrArray *exporters, const struct tracerd_batch *batch, uint64_t *position,
		 GError **error)
{
	uint64_t start = *position;

	FOR_EACH_RECORD (record, batch)
		*position += record->kind == TRACERD_INSTR;
	FOR_EACH_POINTER (struct exporter, exporter, exporters) {
		if (exporter->is_done || exporter->order.skip >= *position)
			continue;
		exporter->position = start;
		if (!exporter_take(exporter, batch, error))
			return false;
	}
	return true;
}

static bool write_windows(struct trace *trace, uint32_t thread, const json_t *rows, GError **error)
{
	GPtrArray *exporters = SCOPE_POINTERS();
	const struct tracerd_batch *batch = NULL;
	struct exporter *last = NULL;
	uint64_t position = 0;
	bool ok = true;

	reader_set_filter(trace->reader, is_of_thread, &thread);
	FOR_EACH_JSON (row, rows) {
		struct export_order order = {
			format,
			OWNED(g_build_filename(directory, json_text_at(row, "file"), NULL), g_free),
			.skip = json_count_at(row, "start") - json_count_at(row, "warmup"),
			.count = json_count_at(row, "warmup") + json_count_at(row, "instructions"),
			.compress = format == &drmemtrace_format};

		ok = ok && (last = exporter_new(trace, &order, error));
		if (ok)
			g_ptr_array_add(exporters, last);
	}
	while (ok && last && !last->is_done && (ok = trace_next(trace, &batch, error)) && batch)
		ok = feed(exporters, batch, &position, error);
	FOR_EACH_POINTER (struct exporter, exporter, exporters)
		ok &= exporter_close(exporter, ok ? error : NULL);
	return ok;
}

static bool write_list(const json_t *rows, GError **error)
{
	g_autofree char *path = g_build_filename(directory, "points.csv", NULL);
	FILE *list = output_fopen(path, error);

	if (!list)
		return false;
	fputs("file,weight,warmup,instructions,start\n", list);
	FOR_EACH_JSON (row, rows)
		fprintf(list, "%s,%.8f,%" PRIu64 ",%" PRIu64 ",%" PRIu64 "\n",
			json_text_at(row, "file"), json_number_value(json_at(row, "weight")),
			json_count_at(row, "warmup"), json_count_at(row, "instructions"),
			json_count_at(row, "start"));
	return output_fclose(list, path, error);
}

static bool write_all(const struct simpoints *simpoints, const json_t *rows, GError **error)
{
	struct trace *again =
		trace_open(simpoints->trace->name,
			   &(struct tracerd_options){sizeof(struct tracerd_options), EXPORTER_WANTS,
						     .order = TRACERD_ORDER_PER_THREAD},
			   error);
	bool ok = again && write_windows(again, simpoints->thread, rows, error) &&
		  write_list(rows, error);

	trace_close(again);
	return ok;
}

static json_t *compare_figures(const GArray *intervals, const GArray *points)
{
	json_t *rows = json_array();

	for (enum figure figure = FIGURE_FIRST_LEVEL; figure < FIGURE_FIRST_PROBE; figure++) {
		double whole = clusters_estimate(intervals, NULL, figure),
		       weighted = clusters_estimate(intervals, points, figure);

		json_array_append_new(rows,
				      json_pack("{s:s s:f s:f s:f}", "level", figure_names[figure],
						"whole_mpki", 1000 * whole, "weighted_mpki",
						1000 * weighted, "error",
						whole ? fabs(weighted / whole - 1) : 0));
	}
	return rows;
}

static json_t *finish(void *state, GError **error)
{
	struct simpoints *simpoints = state;
	struct intervals *intervals = simpoints->intervals;

	if (!intervals) {
		fail(error, ERROR_FAILED, "%s has no instructions to choose from",
		     simpoints->trace->name);
		return NULL;
	}
	intervals_finish(intervals);

	const GArray *points = clusters_choose(intervals->all, most_points);
	g_autoptr(json_t) rows = json_array();
	double share = share_of(*length_of(simpoints, simpoints->thread), simpoints->instructions);

	FOR_EACH (const struct point, point, points)
		json_array_append_new(rows, describe_point(intervals, point));
	if (directory && !write_all(simpoints, rows, error))
		return NULL;
	if (share < 0.99 && !simpoints->trace->filtered)
		trace_warn(simpoints->trace,
			   "the windows stand for thread T%u alone, which ran %.0f%% of the "
			   "instructions; --thread chooses another",
			   simpoints->thread, 100 * share);
	return json_pack("{s:s s:I s:I s:I s:O s:o}", "format", format->name, "thread",
			 (json_int_t)simpoints->thread, "interval", (json_int_t)intervals->length,
			 "intervals", (json_int_t)intervals->all->len, "points", rows, "misses",
			 compare_figures(intervals->all, points));
}

static void print(const json_t *result, FILE *out)
{
	print_table(out, "Windows", json_at(result, "points"),
		    COLUMNS({"weight", "weight", COLUMN_PERCENT}, {"start", "start", COLUMN_COUNT},
			    {"warm-up", "warmup", COLUMN_COUNT},
			    {"instructions", "instructions", COLUMN_COUNT},
			    {"file", "file", COLUMN_TEXT}));
	print_table(
		out, "Misses for 1,000 instructions, with warm caches", json_at(result, "misses"),
		COLUMNS({"level", "level", COLUMN_TEXT}, {"whole run", "whole_mpki", COLUMN_REAL},
			{"windows", "weighted_mpki", COLUMN_REAL},
			{"error", "error", COLUMN_PERCENT}));
}

struct analysis simpoints_analysis = {
	.name = "simpoints",
	.summary = "Weighted windows that stand for the run, ready for ChampSim or drmemtrace",
	.flags = ANALYSIS_ONE_FILE,
	.options = options,
	.configure = configure,
	.want = TRACERD_WANT_BLOCKS | WANT_RUNS | TRACERD_WANT_ACCESSES,
	.order = TRACERD_ORDER_MERGED,
	.start = start,
	.consume = consume,
	.skip = skip,
	.finish = finish,
	.print = print,
};
