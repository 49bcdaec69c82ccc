#include "client/report/framework/job.h"

#include <sched.h>
#include <sys/sysinfo.h>

/* Not SLURM_NTASKS: a batch script has that too, and there one process must read every file. */
static const struct {
	const char *rank, *ranks;
} launchers[] = {
	{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
	{"PMI_RANK", "PMI_SIZE"},
	{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

static bool number_from_environment(const char *name, guint64 *number)
{
	const char *text = g_getenv(name);

	return text && g_ascii_string_to_unsigned(text, 10, 0, UINT_MAX, number, NULL);
}

static void find_rank(unsigned *rank, unsigned *ranks)
{
	for (size_t i = 0; i < G_N_ELEMENTS(launchers); i++) {
		guint64 own = 0, all = 0;

		if (number_from_environment(launchers[i].rank, &own) &&
		    number_from_environment(launchers[i].ranks, &all) && own < all) {
			*rank = own;
			*ranks = all;
			return;
		}
	}
}

/* A batch system confines each rank to its own cores. */
static unsigned usable_cores(void)
{
	size_t size = CPU_ALLOC_SIZE(MAX(get_nprocs_conf(), CPU_SETSIZE));
	cpu_set_t *allowed = g_alloca(size);

	return sched_getaffinity(0, size, allowed) ? g_get_num_processors()
						   : (unsigned)CPU_COUNT_S(size, allowed);
}

/* `numbered` takes the words that start with a T, and may be NULL. */
static bool parse_lists(char **lists, const char *option, GArray *plain, GArray *numbered,
			GError **error)
{
	g_auto(GStrv) words = option_words(lists);

	for (char **word = words; *word; word++) {
		bool by_number = numbered && g_ascii_toupper(*g_strstrip(*word)) == 'T';
		guint64 value = 0;

		if (!g_ascii_string_to_unsigned(g_strstrip(*word + by_number), 10, 0, UINT64_MAX,
						&value, NULL))
			return fail(error, ERROR_USAGE, "%s: '%s' is not a %s", option, *word,
				    numbered ? "thread id, or T0, T1, ..." : "number");
		g_array_append_val(by_number ? numbered : plain, value);
	}
	return true;
}

static bool has_option(const GOptionEntry *options, const GOptionEntry *option)
{
	for (; options && options->long_name; options++)
		if (g_str_equal(options->long_name, option->long_name) ||
		    (option->short_name && options->short_name == option->short_name))
			return true;
	return false;
}

static void add_options(GOptionContext *context, const struct analysis *analysis,
			const GOptionEntry *common)
{
	if (analysis->options)
		g_option_context_add_main_entries(context, analysis->options, NULL);
	for (; common->long_name; common++) {
		const GOptionEntry one[] = {*common, {0}};

		if (!has_option(analysis->options, common))
			g_option_context_add_main_entries(context, one, NULL);
	}
	/* GLib turns a name that two groups share into --GROUP-NAME. */
	for (struct analysis *const *part = analysis->parts; part && *part; part++) {
		if (!(*part)->options)
			continue;

		g_autofree char *title = g_strdup_printf("Options of %s:", (*part)->name);
		g_autofree char *help = g_strdup_printf("Show the options of %s", (*part)->name);
		GOptionGroup *group = g_option_group_new((*part)->name, title, help, NULL, NULL);

		g_option_group_add_entries(group, (*part)->options);
		g_option_context_add_group(context, group);
	}
}

static bool configure(struct analysis *analysis, GError **error)
{
	for (const GOptionEntry *option = analysis->options; option && option->long_name; option++)
		if (g_str_equal(option->long_name, "top") && *(int *)option->arg_data < 0)
			return fail(error, ERROR_USAGE, "--top cannot be negative");
	if (analysis->configure && !analysis->configure(analysis, error))
		return false;
	for (struct analysis *const *part = analysis->parts; part && *part; part++)
		if (!configure(*part, error))
			return false;
	return true;
}

static bool take_files(struct job *job, char **files, bool split, GError **error)
{
	unsigned ranks = 0;

	if (job->analysis->operand && !files[1])
		return fail(error, ERROR_USAGE, "%s takes %s, and then a trace",
			    job->analysis->name, job->analysis->operand_name);
	if (job->analysis->operand)
		*job->analysis->operand = OWNED(g_strdup(*files++), g_free);
	job->many = g_strv_length(files) > 1;
	if (job->many && job->analysis->flags & ANALYSIS_ONE_FILE)
		return fail(error, ERROR_USAGE, "%s takes one trace at a time",
			    job->analysis->name);
	if (job->analysis->compare && g_strv_length(files) != 2)
		return fail(error, ERROR_USAGE, "%s takes two traces: the old, then the new",
			    job->analysis->name);
	find_rank(&job->rank, &ranks);
	/* A single file is each rank's own. */
	if (split && job->many && ranks > 1 && !job->analysis->compare)
		job->ranks = ranks;
	for (unsigned i = 0; files[i]; i++) {
		if (!job->analysis->compare &&
		    g_strv_contains((const char *const *)files + i + 1, files[i]))
			return fail(error, ERROR_USAGE, "%s is named twice", files[i]);
		if (!job->ranks || i % job->ranks == job->rank)
			g_ptr_array_add(job->files, g_strdup(files[i]));
	}
	if (job->output) {
		g_autoptr(GString) path = g_string_new(job->output);
		g_autofree char *rank = g_strdup_printf("%u", job->rank);

		if (!g_string_replace(path, "%r", rank, 0) && job->ranks &&
		    !g_str_equal(path->str, "-"))
			return fail(error, ERROR_USAGE,
				    "%u ranks would all write %s; put %%r in the name", job->ranks,
				    job->output);
		job->output = OWNED(g_strdup(path->str), g_free);
	}
	return true;
}

static bool check_sort(const struct analysis *analysis, GError **error)
{
	if (!settings.sort)
		return true;
	if (!analysis->sort_keys)
		return fail(error, ERROR_USAGE, "%s has no tables for --sort", analysis->name);

	unsigned count = g_strv_length((char **)analysis->sort_keys);
	g_autofree char *keys = g_strjoinv(", ", (char **)analysis->sort_keys);

	return find_word(g_strstrip(settings.sort), analysis->sort_keys, count) < count ||
	       fail(error, ERROR_USAGE, "--sort: '%s' is none of %s", settings.sort, keys);
}

static bool parse_filters(struct job *job, const char *from, const char *to, GError **error)
{
	const struct analysis *analysis = job->analysis;

	if (!option_number("--from", from, parse_duration, &job->from, error) ||
	    !option_number("--to", to, parse_duration, &job->to, error))
		return false;
	if (job->from >= job->to)
		return fail(error, ERROR_USAGE, "--to must be later than --from");
	if (analysis->flags & ANALYSIS_WHOLE && job_filters(job))
		return fail(error, ERROR_USAGE, "%s reads a whole trace, and takes no filter",
			    analysis->name);
	return check_sort(analysis, error);
}

bool job_parse(struct job *job, struct analysis *analysis, int argc, char **argv, GError **error)
{
	g_autofree char *operands = g_strconcat(analysis->operand_name ?: "",
						analysis->operand ? " " : "", "FILE...", NULL);
	g_autoptr(GOptionContext) context = g_option_context_new(operands);
	g_autofree char *output = NULL, *from = NULL, *to = NULL;
	g_auto(GStrv) files = NULL;
	g_auto(GStrv) threads = NULL;
	g_auto(GStrv) windows = NULL;
	gboolean split = true;
	int cores = usable_cores();
	int no_filters = analysis->flags & ANALYSIS_WHOLE ? G_OPTION_FLAG_HIDDEN : 0;
	int no_result = analysis->flags & ANALYSIS_STREAMS ? G_OPTION_FLAG_HIDDEN : 0;
	int no_names = analysis->flags & ANALYSIS_NARROWS ? 0 : G_OPTION_FLAG_HIDDEN;
	int no_tables = analysis->sort_keys ? 0 : G_OPTION_FLAG_HIDDEN;
	int no_waiting = analysis->flags & ANALYSIS_WORK ? 0 : G_OPTION_FLAG_HIDDEN;
	const GOptionEntry common[] = {
		{"json", 0, 0, G_OPTION_ARG_NONE, &settings.json, "Print JSON", NULL},
		{"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
		 "Write to this file; %r is the MPI or Slurm rank", "FILE"},
		{"thread", 0, no_filters, G_OPTION_ARG_STRING_ARRAY, &threads,
		 "Only these threads: ids, or T0, T1, ... in order of start", "LIST"},
		{"window", 0, no_filters, G_OPTION_ARG_STRING_ARRAY, &windows,
		 "Only these windows, counted from 0", "LIST"},
		{"from", 0, no_filters, G_OPTION_ARG_STRING, &from,
		 "Only from this time after the trace's start, such as 1.5s", "TIME"},
		{"to", 0, no_filters, G_OPTION_ARG_STRING, &to, "Only up to this time", "TIME"},
		{"function", 0, no_names, G_OPTION_ARG_STRING_ARRAY, &settings.functions,
		 "Only what this function does", "NAME"},
		{"module", 0, no_names, G_OPTION_ARG_STRING_ARRAY, &settings.modules,
		 "Only what this program or library does", "NAME"},
		{"object", 0, no_names, G_OPTION_ARG_STRING_ARRAY, &settings.objects,
		 "Only accesses to this variable, or other object or field that hot names", "NAME"},
		{"sort", 0, no_tables, G_OPTION_ARG_STRING, &settings.sort,
		 "Rank the tables by this column", "COLUMN"},
		{"keep-waiting", 0, no_waiting, G_OPTION_ARG_NONE, &settings.keep_waiting,
		 "Count spin loops like any other code", NULL},
		{"jobs", 'j', no_result, G_OPTION_ARG_INT, &cores,
		 "Use this many cores (default: all)", "N"},
		{"no-split", 0, G_OPTION_FLAG_REVERSE, G_OPTION_ARG_NONE, &split,
		 "Read every file, even under srun or mpirun", NULL},
		{0},
	};

	*job = (struct job){
		.analysis = analysis,
		.files = OWNED(g_ptr_array_new_with_free_func(g_free), g_ptr_array_unref),
		.tids = SCOPE_ARRAY(uint64_t),
		.thread_numbers = SCOPE_ARRAY(uint64_t),
		.windows = SCOPE_ARRAY(uint64_t),
		.to = UINT64_MAX,
	};
	g_option_context_set_summary(context, analysis->summary);
	add_options(context, analysis, common);
	if (!options_parse(context, argc, argv, &files, error) ||
	    !parse_lists(threads, "--thread", job->tids, job->thread_numbers, error) ||
	    !parse_lists(windows, "--window", job->windows, NULL, error) ||
	    !parse_filters(job, from, to, error))
		return false;
	if (cores < 1)
		return fail(error, ERROR_USAGE, "--jobs must be at least 1");
	job->cores = cores;
	job->output = OWNED(g_steal_pointer(&output), g_free);
	return take_files(job, files, split, error) && settings_parse(error) &&
	       configure(analysis, error) &&
	       (!selection_is_set() || analysis->flags & ANALYSIS_NARROWS ||
		fail(error, ERROR_USAGE, "%s takes no --function, --module or --object",
		     analysis->name));
}

static bool lists(const GArray *numbers, uint64_t number)
{
	FOR_EACH (uint64_t, listed, numbers)
		if (*listed == number)
			return true;
	return false;
}

bool job_filters(const struct job *job)
{
	return job->tids->len || job->thread_numbers->len || job->windows->len || job->from ||
	       job->to != UINT64_MAX;
}

bool job_selects(const struct job *job, const struct tracerd_batch *batch)
{
	if (batch->time < job->from || batch->time > job->to ||
	    (job->windows->len && !lists(job->windows, batch->window)))
		return false;
	return (!job->tids->len && !job->thread_numbers->len) || lists(job->tids, batch->tid) ||
	       lists(job->thread_numbers, batch->thread);
}
