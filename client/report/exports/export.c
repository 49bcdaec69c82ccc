#include "client/report/analyses/cache/setup.h"
#include "client/report/analyses/locality/locality.h"
#include "client/report/exports/exporter.h"
#include "client/report/exports/profile.h"

#define FORMATS "drmemtrace, champsim, lackey, din, ramulator, dramsim3, callgrind or pprof"

static const struct format *const formats[] = {&drmemtrace_format, &champsim_format,
					       &lackey_format,	   &din_format,
					       &ramulator_format,  &dramsim3_format};

static char *format_option, *path_option, *skip_option, *count_option, *rate_option;
static gboolean expand_rep, compress;

static const struct format *format;
static uint64_t skip, count = UINT64_MAX;

static const GOptionEntry options[] = {
	{"format", 'f', 0, G_OPTION_ARG_STRING, &format_option, FORMATS, "FORMAT"},
	{"output", 'o', 0, G_OPTION_ARG_FILENAME, &path_option,
	 "A directory for drmemtrace, else a file; with %t, one for each thread", "PATH"},
	{"skip-instrs", 0, 0, G_OPTION_ARG_STRING, &skip_option,
	 "Leave out the first N instructions", "N"},
	{"max-instrs", 0, 0, G_OPTION_ARG_STRING, &count_option, "Stop after N instructions", "N"},
	{"expand-rep", 0, 0, G_OPTION_ARG_NONE, &expand_rep,
	 "Write rep string instructions element by element", NULL},
	{"compress", 'z', 0, G_OPTION_ARG_NONE, &compress,
	 "Compress a drmemtrace directory's files", NULL},
	{"instrs-per-cycle", 0, 0, G_OPTION_ARG_STRING, &rate_option,
	 "For dramsim3: instructions in a cycle of the memory (default: 4)", "N"},
	SETUP_OPTIONS,
	{0},
};

static const char *path(void)
{
	return path_option ? path_option : "-";
}

static bool is_format(const char *name)
{
	return format_option && !g_ascii_strcasecmp(g_strstrip(format_option), name);
}

static bool present_profile(const json_t *report, GError **error)
{
	struct sink *sink = sink_open(path(), error);

	if (sink)
		(is_format("pprof") ? pprof_write : callgrind_write)(sink, report);
	return sink && sink_close(sink, error);
}

/* A profile has no records, only what the locality analysis makes of them. */
static bool become_profile(struct analysis *self, GError **error)
{
	if (skip_option || count_option || expand_rep || compress || settings.json)
		return fail(error, ERROR_USAGE,
			    "a profile takes none of --skip-instrs, --max-instrs, --expand-rep, "
			    "--compress and --json; --from and --to choose a part");
	if (is_format("pprof") &&
	    (!path_option || (g_str_equal(path(), "-") && isatty(STDOUT_FILENO))))
		return fail(error, ERROR_USAGE,
			    "pprof is binary; give -o PATH, or -o - into a pipe");
	*self = locality_analysis;
	self->name = "export";
	self->flags |= ANALYSIS_NARROWS;
	self->present = present_profile;
	return true;
}

static bool configure_memory(enum addresses addresses, GError **error)
{
	if (!setup_configure(error))
		return false;
	if (setup_is_given() && !is_format("ramulator") && !is_format("dramsim3"))
		return fail(error, ERROR_USAGE,
			    "only ramulator and dramsim3 take the options of a cache");
	if (rate_option && !is_format("dramsim3"))
		return fail(error, ERROR_USAGE, "only dramsim3 takes --instrs-per-cycle");
	if (addresses != ADDRESSES_NOT_CHOSEN && (is_format("callgrind") || is_format("pprof")))
		return fail(error, ERROR_USAGE, "a profile has no addresses to choose");
	return option_number("--instrs-per-cycle", rate_option, parse_count,
			     &instructions_per_cycle, error) &&
	       (instructions_per_cycle ||
		fail(error, ERROR_USAGE, "--instrs-per-cycle must be at least 1"));
}

static bool configure(struct analysis *self, GError **error)
{
	enum addresses addresses;

	if (!addressing_configure(&addresses, error) || !configure_memory(addresses, error))
		return false;
	if (is_format("callgrind") || is_format("pprof"))
		return become_profile(self, error);
	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (is_format(formats[i]->name))
			format = formats[i];
	if (!format)
		return fail(error, ERROR_USAGE, "--format must be " FORMATS);
	if (format->binary && (!path_option || (g_str_equal(path(), "-") && isatty(STDOUT_FILENO))))
		return fail(error, ERROR_USAGE, "%s is binary; give -o PATH, or -o - into a pipe",
			    format->name);
	if (format->is_for_memory && strstr(path(), "%t"))
		return fail(error, ERROR_USAGE,
			    "all threads share the memory, so %s has no file for each",
			    format->name);
	if (format->is_for_memory || addresses == ADDRESSES_PHYSICAL ||
	    addresses == ADDRESSES_ALLOCATED)
		self->flags |= ANALYSIS_OBJECTS;
	return option_number("--skip-instrs", skip_option, parse_count, &skip, error) &&
	       option_number("--max-instrs", count_option, parse_count, &count, error);
}

static void *start(struct trace *trace, GError **error)
{
	return exporter_new(
		trace, &(struct export_order){format, path(), skip, count, expand_rep, compress},
		error);
}

static bool consume(void *state, const struct tracerd_batch *batch, GError **error)
{
	struct exporter *exporter = state;
	bool is_written = exporter_take(exporter, batch, error);

	exporter->trace->done = exporter->is_done;
	return is_written;
}

static void skip_batch(void *state, const struct tracerd_batch *batch)
{
	exporter_pass(state, batch);
}

static json_t *finish(void *state, GError **error)
{
	struct exporter *exporter = state;
	const struct export_totals *totals = &exporter->totals;

	if (!exporter_close(exporter, error))
		return NULL;
	if (exporter->files.left_out)
		trace_warn(exporter->trace,
			   "a %s file holds one thread, so %u more were left out; choose one with "
			   "--thread, or put %%t in the name for a file each",
			   format->name, exporter->files.left_out);
	if (skip && !totals->instructions)
		trace_warn(exporter->trace,
			   "--skip-instrs passes all of its %" PRIu64 " instructions",
			   exporter->position);

	json_t *result =
		json_pack("{s:s, s:o}", "format", format->name, "output", json_text(path()));

	json_set_count(result, "threads", exporter->files.threads);
	json_set_count(result, "threads_left_out", exporter->files.left_out);
	json_set_count(result, "instructions", totals->instructions);
	json_set_count(result, "accesses", totals->accesses);
	json_set_count(result, "did_not_fit", totals->did_not_fit);
	json_set_count(result, "shortened", totals->shortened);
	json_set_count(result, "no_equivalent", totals->no_equivalent);
	json_set_count(result, "split", totals->split);
	if (format->is_for_memory) {
		json_set_count(result, "records", totals->accesses);
		json_set_count(result, "reads", totals->accesses - totals->write_backs);
		json_set_count(result, "writes", totals->write_backs);
	}
	addressing_describe(exporter->addressing, result);
	return result;
}

static void say_what_was_written(const json_t *report)
{
	g_autoptr(GString) counts = g_string_new(NULL);

	for (const char *const *member =
		     format->is_for_memory
			     ? (const char *const[]){"instructions", "reads", "writes", NULL}
			     : (const char *const[]){"threads", "instructions", "accesses", NULL};
	     *member; member++)
		g_string_append_printf(counts, "%s%s: %" PRIu64, counts->len ? ", " : "", *member,
				       json_count_at(report, *member));
	if (!g_str_equal(json_text_at(report, "addresses"), "virtual"))
		g_string_append_printf(counts, ", addresses: %s",
				       json_text_at(report, "addresses"));
	if (json_at(report, "seed"))
		g_string_append_printf(counts, ", seed: %" PRIu64, json_count_at(report, "seed"));
	print_line(stderr, "trace-report: wrote %s (%s)", path(), counts->str);
}

static bool present(const json_t *report, G_GNUC_UNUSED GError **error)
{
	static const struct {
		const char *member, *words;
	} remarks[] = {
		{"did_not_fit", "accesses did not fit the 4 read and 2 write slots"},
		{"shortened", "accesses longer than a cache line kept only their first address"},
		{"no_equivalent", "prefetches or flushes were left out: the format has none"},
		{"split", "long accesses were written in pieces"},
	};
	bool to_stdout = g_str_equal(path(), "-");

	if (settings.json) {
		print_json(to_stdout ? stderr : stdout, report, JSON_INDENT(1));
		return true;
	}
	if (!to_stdout)
		say_what_was_written(report);
	for (size_t i = 0; i < G_N_ELEMENTS(remarks); i++)
		if (json_count_at(report, remarks[i].member) || (!i && format == &champsim_format))
			print_line(stderr, "trace-report: %" PRIu64 " %s",
				   json_count_at(report, remarks[i].member), remarks[i].words);
	return true;
}

struct analysis export_analysis = {
	.name = "export",
	.summary = "Write the trace for a simulator, or its costs for KCachegrind or pprof",
	.flags = ANALYSIS_STREAMS | ANALYSIS_ONE_FILE,
	.options = options,
	.configure = configure,
	.want = EXPORTER_WANTS,
	.order = TRACERD_ORDER_MERGED,
	.start = start,
	.consume = consume,
	.skip = skip_batch,
	.finish = finish,
	.present = present,
};
