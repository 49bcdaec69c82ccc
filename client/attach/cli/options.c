#include "client/attach/cli/options.h"

#include "client/common/scope.h"
#include "common/quantity.h"

#include <getopt.h>
#include <stddef.h>
#include <stdio.h>

/* getopt_long() returns this plus an index in the table for an option without a letter. */
#define FIRST_CODE 256
#define NOT_AN_OPTION 1

enum value_kind {
	FLAG,
	TEXT,
	TEXTS, /* it may be repeated */
	ACTION,
	MODE,
	SOURCE,
	COUNT,
	COUNT_OR_ZERO, /* as in drmemtrace, 0 turns a window option off */
	SIZE,
	DURATION,
	PERCENT,
	REPORT,
	EXIT, /* a flag, with an optional count */
};

#define AT(member) offsetof(struct options, member)

static const struct spec {
	const char *name;
	char letter;
	const char *value; /* its name in the help; in brackets if it is optional */
	enum value_kind kind;
	size_t where;	     /* in struct options; or the action */
	const char *help;    /* NULL hides it */
	const char *heading; /* of the group that it starts */
} specs[] = {
	{"output", 'o', "FILE", TEXT, AT(output),
	 "write a binary trace; - is stdout; %p pid, %h host, %r rank", "Output"},
	{"report", 0, "[=SUBCOMMAND]", REPORT, AT(report),
	 "print the summary, or this report, when the trace ends", NULL},
	{"quiet", 'q', NULL, FLAG, AT(quiet), "no progress line and no summary", NULL},
	{"keep-last", 0, "SIZE", SIZE, AT(keep_last),
	 "keep only the newest records, until a crash or the end", NULL},
	{"wait-for-reader", 0, NULL, FLAG, AT(request.wait_for_reader),
	 "hold PID while the output is stalled, even beyond 10 s", NULL},

	{"mode", 0, "MODE", MODE, 0, "exact (default), bursts, step, sample, watch or faults",
	 "What to record"},
	{"overhead", 0, "PERCENT", PERCENT, AT(request.overhead),
	 "what bursts may cost the job (default: 3)", NULL},
	{"burst", 0, "TIME", DURATION, AT(request.burst_ns),
	 "how long each burst logs (default: 2ms, growing)", NULL},
	{"frequency", 0, "HZ", COUNT, AT(request.frequency), "samples a second, in each thread",
	 NULL},
	{"source", 0, "SOURCE", SOURCE, AT(request.source),
	 "precise (default if it works) or clock (for samples)", NULL},
	{"watch", 0, "WHERE[:LEN][:w|rw]", TEXTS, AT(watches),
	 "only this variable, grid->cells[3].x or 0xaddress; repeatable", NULL},
	{"allocations", 0, NULL, FLAG, AT(request.allocations),
	 "also allocations and frees, with stacks", NULL},
	{"allocator", 0, "ALLOC,FREE", TEXTS, AT(allocators),
	 "also these functions of your own; repeatable", NULL},
	{"values", 0, NULL, FLAG, AT(request.values), "also the data that is read and written",
	 NULL},
	{"physical", 0, NULL, FLAG, AT(request.physical), "also physical addresses; for root only",
	 NULL},
	{"function", 0, "NAME", TEXT, AT(function), "only within this function and its callees",
	 NULL},
	{"follow", 'f', NULL, FLAG, AT(request.follow), "also child processes, old and new", NULL},
	{"job", 0, "ID[.STEP]", TEXT, AT(job),
	 "in place of PID: every rank of this running Slurm job", NULL},
	{"ranks", 0, NULL, FLAG, AT(ranks), "PID is an mpirun: trace its ranks on this node", NULL},
	{"gather", 0, "DIR", TEXT, AT(gather), NULL, NULL},

	{"duration", 0, "TIME", DURATION, AT(request.duration_ns),
	 "detach after a time, such as 500ms, 10s or 5m", "When (K, M and G are powers of 1024)"},
	{"max-size", 0, "SIZE", SIZE, AT(request.max_size), "detach at this size of the trace",
	 NULL},
	{"trace-after-instrs", 0, "N", COUNT_OR_ZERO, AT(request.trace_after),
	 "skip N instructions first", NULL},
	{"trace-for-instrs", 0, "N", COUNT_OR_ZERO, AT(request.trace_for),
	 "trace a window of N instructions", NULL},
	{"retrace-every-instrs", 0, "N", COUNT_OR_ZERO, AT(request.retrace_every),
	 "open another window after a gap of N", NULL},
	{"exit-after-tracing", 0, "[=N]", EXIT, AT(request.max_records),
	 "end COMMAND when tracing ends, or after N records", NULL},

	{"socket", 0, "PATH", TEXT, AT(socket), "use this daemon; also TRACERD_SOCKET",
	 "The daemon"},
	{"private", 0, NULL, FLAG, AT(private_daemon), "use a private one, with your own rights",
	 NULL},
	{"trust-seccomp", 0, NULL, FLAG, AT(request.seccomp_vouched),
	 "the target's seccomp filter allows the translator's calls", NULL},
	{"cache-size", 0, "SIZE", SIZE, AT(request.cache_size), NULL, NULL},

	{"list", 0, NULL, ACTION, ACTION_LIST, "show running traces and what you can trace",
	 "Other"},
	{"json", 0, NULL, FLAG, AT(json), "with --list: print JSON", NULL},
	{"doctor", 0, NULL, ACTION, ACTION_DOCTOR,
	 "show which modes work here, and how to enable the rest", NULL},
	{"help", 'h', NULL, ACTION, ACTION_HELP, "show this help", NULL},
	{"version", 'V', NULL, ACTION, ACTION_VERSION, "show the version", NULL},
};

static bool set_text(const char **text, const char *value, GError **error)
{
	if (!value[strspn(value, " \t\r\n")])
		return fail(error, ERROR_USAGE, "the value is empty");
	if (*text && strcmp(*text, value) != 0)
		return fail(error, ERROR_USAGE, "give it only once");
	*text = value;
	return true;
}

static bool set_mode(struct options *options, const char *value, GError **error)
{
	g_autofree char *name = g_strstrip(g_strdup(value));

	options->has_mode = true;
	return trace_mode_from_name(name, &options->request.mode) ||
	       fail(error, ERROR_USAGE, "'%s' is not exact, bursts, step, sample, watch or faults",
		    value);
}

static bool set_source(uint64_t *source, const char *value, GError **error)
{
	g_autofree char *name = g_strstrip(g_ascii_strdown(value, -1));

	*source = strcmp(name, "precise") == 0 ? SOURCE_PRECISE : SOURCE_CLOCK;
	return *source == SOURCE_PRECISE || strcmp(name, "clock") == 0 ||
	       fail(error, ERROR_USAGE, "'%s' is not precise or clock", value);
}

/* A request takes 0 for "no limit", the opposite of what was asked. */
static bool set_number(uint64_t *number, enum value_kind kind, const char *value, GError **error)
{
	return (kind == SIZE	   ? parse_size
		: kind == DURATION ? parse_duration
				   : parse_count)(value, number, error) &&
	       (*number > 0 || kind == COUNT_OR_ZERO ||
		fail(error, ERROR_USAGE, "it must be above 0"));
}

static bool set_percent(uint64_t *millionths, const char *value, GError **error)
{
	g_autofree char *text = g_strdelimit(g_strstrip(g_strdup(value)), ",", '.');
	char *end;
	double number = g_ascii_strtod(text, &end) * 1e4;

	if (end == text || *g_strchug(end + (*g_strchug(end) == '%')) ||
	    !(number >= LEAST_OVERHEAD && number <= MOST_OVERHEAD))
		return fail(error, ERROR_USAGE, "'%s' is not a number of per cent from %g to %g",
			    value, LEAST_OVERHEAD / 1e4, MOST_OVERHEAD / 1e4);
	*millionths = (uint64_t)(number + 0.5);
	return true;
}

static bool set_option(struct options *options, const struct spec *spec, const char *value,
		       GError **error)
{
	void *member = (char *)options + spec->where;

	switch (spec->kind) {
	case FLAG:
		*(bool *)member = true;
		return true;
	case TEXT:
		return set_text(member, value, error);
	case TEXTS:
		g_ptr_array_add(*(GPtrArray **)member, (char *)value);
		return true;
	case ACTION:
		options->action = spec->where;
		return true;
	case MODE:
		return set_mode(options, value, error);
	case SOURCE:
		return set_source(member, value, error);
	case PERCENT:
		return set_percent(member, value, error);
	case REPORT:
		return set_text(member, value ?: "summary", error);
	case EXIT:
		options->exit_after_tracing = true;
		return !value || set_number(member, COUNT, value, error);
	default:
		return set_number(member, spec->kind, value, error);
	}
}

static bool add_pid(struct options *options, const char *word, GError **error)
{
	guint64 pid;

	if (!g_ascii_isdigit(*word))
		return fail(error, ERROR_USAGE,
			    "'%s' is not a process id; to launch a command, put -- before it",
			    word);
	if (!g_ascii_string_to_unsigned(word, 10, 1, INT32_MAX, &pid, NULL))
		return fail(error, ERROR_USAGE, "'%s' is not a process id; see trace-attach --list",
			    word);

	struct request *request = &options->request;
	unsigned count = 0;

	while (request_pid(request, count) && request_pid(request, count) != (pid_t)pid)
		count++;
	if (count == MAX_NAMED_PROCESSES)
		return fail(error, ERROR_USAGE,
			    "give at most %d process ids; --follow has no such limit",
			    MAX_NAMED_PROCESSES);
	if (!count)
		request->pid = (pid_t)pid;
	else if (!request_pid(request, count))
		g_array_append_vals(request->others = request->others ?: SCOPE_ARRAY(pid_t),
				    &(pid_t){(pid_t)pid}, 1);
	return true;
}

/* One word may hold a list, as pgrep prints it. */
static bool add_pids(struct options *options, const char *list, GError **error)
{
	g_auto(GStrv) words = g_strsplit_set(list, ", \t\r\n", -1);
	bool is_empty = true;

	for (char **word = words; *word; word++) {
		if (**word && !add_pid(options, *word, error))
			return false;
		is_empty &= !**word;
	}
	return !is_empty || add_pid(options, list, error);
}

static int code_of(const struct spec *spec)
{
	return spec->letter ? spec->letter : FIRST_CODE + (int)(spec - specs);
}

static const struct spec *spec_of(int code)
{
	for (size_t i = 0; i < G_N_ELEMENTS(specs); i++)
		if (code_of(&specs[i]) == code)
			return &specs[i];
	return NULL;
}

static bool fail_option(int code, const char *word, GError **error)
{
	const struct spec *spec = spec_of(optopt);

	if (spec)
		return fail(error, ERROR_USAGE, "--%s %s", spec->name,
			    code == ':' ? "needs a value" : "takes no value");
	if (optopt)
		return fail(error, ERROR_USAGE, "there is no option -%c; see trace-attach --help",
			    optopt);
	return fail(error, ERROR_USAGE, "%s is unknown or ambiguous; see trace-attach --help",
		    word);
}

static bool read_arguments(struct options *options, int argc, char **argv, GError **error)
{
	struct option table[G_N_ELEMENTS(specs) + 1] = {0};
	/* Keep the order of arguments, and print nothing. */
	g_autoptr(GString) letters = g_string_new("-:");

	for (size_t i = 0; i < G_N_ELEMENTS(specs); i++) {
		const struct spec *spec = &specs[i];
		int takes = !spec->value	  ? no_argument
			    : *spec->value == '[' ? optional_argument
						  : required_argument;

		table[i] = (struct option){spec->name, takes, NULL, code_of(spec)};
		if (spec->letter)
			g_string_append_printf(letters, "%c%s", spec->letter, takes ? ":" : "");
	}
	optind = 0;
	for (int code; (code = getopt_long(argc, argv, letters->str, table, NULL)) != -1;) {
		const struct spec *spec = spec_of(code);

		if (code == NOT_AN_OPTION) {
			if (!add_pids(options, optarg, error))
				return false;
		} else if (!spec) {
			return fail_option(code, argv[optind - 1], error);
		} else if (!set_option(options, spec, optarg, error)) {
			g_prefix_error(error, "--%s: ", spec->name);
			return false;
		} else if (spec->letter != 'o') {
			char *word =
				g_strconcat("--", spec->name, optarg ? "=" : NULL, optarg, NULL);

			g_ptr_array_add(options->given, OWNED(word, g_free));
		}
	}
	options->command = optind < argc ? argv + optind : NULL;
	return true;
}

static bool check_target(const struct options *options, GError **error)
{
	const struct request *request = &options->request;

	if (options->json)
		return fail(error, ERROR_USAGE,
			    "--json goes with --list; for a trace, use -o FILE "
			    "and trace-report dump --format jsonl");
	if (options->job && (request->pid || options->command))
		return fail(error, ERROR_USAGE,
			    "--job takes the place of a process id or a command");
	if (options->ranks && (!request->pid || request->others))
		return fail(error, ERROR_USAGE, "--ranks needs the process id of one mpirun");
	if (options->report && !g_strcmp0(options->output, "-"))
		return fail(error, ERROR_USAGE, "--report and -o - would both write to stdout");
	if (!request->pid && !options->command && !options->job)
		return fail(error, ERROR_USAGE,
			    "give a process id, or -- and a command; see trace-attach --help");
	if (request->pid && options->command)
		return fail(error, ERROR_USAGE, "give a process id or a command, not both%s",
			    options->exit_after_tracing ? "; a count goes as --exit-after-tracing=N"
							: "");
	if (options->keep_last && request->max_size)
		return fail(error, ERROR_USAGE, "give --keep-last or --max-size, not both");
	if (!options->command && options->exit_after_tracing && !request->max_records)
		return fail(error, ERROR_USAGE,
			    "--exit-after-tracing ends only a launched command, never a process "
			    "that was already running");
	return true;
}

static bool check_mode(const struct request *request, GError **error)
{
	const char *mode = trace_mode_name(request->mode);
	bool is_complete = request_is_exact(request);

	if (request->mode == MODE_WATCH && !request->watch)
		return fail(error, ERROR_USAGE, "--mode watch needs --watch WHERE");
	if (request->watch && !is_complete && request->mode != MODE_WATCH)
		return fail(error, ERROR_USAGE, "--watch does not go with --mode %s", mode);
	if ((request->overhead || request->burst_ns) && request->mode != MODE_BURSTS)
		return fail(error, ERROR_USAGE, "--overhead and --burst go with --mode bursts");
	if (request->burst_ns > LONGEST_BURST_NS)
		return fail(error, ERROR_USAGE, "--burst can be at most 10s");
	if (request->mode == MODE_BURSTS && (request->allocations || request->max_records))
		return fail(error, ERROR_USAGE,
			    "--allocations and a count of records need a trace without gaps, not "
			    "--mode bursts");
	if ((request->values || request->physical) && !request_logs_runs(request))
		return fail(error, ERROR_USAGE, "%s needs --mode exact, bursts or step, not %s",
			    request->values ? "--values" : "--physical", mode);
	if (request->frequency && request->mode != MODE_SAMPLE)
		return fail(error, ERROR_USAGE, "--frequency goes with --mode sample");
	if (request->source && (request->mode != MODE_SAMPLE || request->allocations))
		return fail(error, ERROR_USAGE,
			    "--source goes with --mode sample, and not with --allocations");
	if (request->frequency > MAX_SAMPLE_FREQUENCY)
		return fail(error, ERROR_USAGE, "--frequency can be at most %d",
			    MAX_SAMPLE_FREQUENCY);
	if (!is_complete && (request->function || request->trace_after || request->trace_for))
		return fail(error, ERROR_USAGE,
			    "--function and instruction windows need --mode exact or step, not %s",
			    mode);
	if (request->retrace_every && !request->trace_for)
		return fail(error, ERROR_USAGE,
			    "--retrace-every-instrs needs --trace-for-instrs, the windows' length");
	return true;
}

bool options_parse(struct options *options, int argc, char **argv, GError **error)
{
	struct request *request = &options->request;
	const char *socket = g_getenv("TRACERD_SOCKET");

	*options = (struct options){.watches = SCOPE_POINTERS(),
				    .allocators = SCOPE_POINTERS(),
				    .given = SCOPE_POINTERS()};
	if (!read_arguments(options, argc, argv, error))
		return false;
	if (options->action == ACTION_HELP || options->action == ACTION_VERSION)
		return true;
	if (options->socket && options->private_daemon)
		return fail(error, ERROR_USAGE, "give --socket or --private, not both");
	if (!options->socket && !options->private_daemon && socket && *socket)
		options->socket = socket;
	if (options->action != ACTION_TRACE)
		return (!request->pid && !options->command) ||
		       fail(error, ERROR_USAGE, "--list and --doctor take no process or command");

	request->launched = options->command != NULL;
	request->function = options->function != NULL;
	request->allocations |= options->allocators->len > 0;
	request->watch = options->watches->len > 0;
	if (!options->has_mode && request->watch && !request->values && !request->physical)
		request->mode = MODE_WATCH;
	else if (!options->has_mode && (request->frequency || request->source))
		request->mode = MODE_SAMPLE;
	else if (!options->has_mode && (request->overhead || request->burst_ns))
		request->mode = MODE_BURSTS;
	if (request->mode == MODE_BURSTS && !request->overhead)
		request->overhead = DEFAULT_OVERHEAD;
	if (!check_target(options, error) || !check_mode(request, error))
		return false;
	/* Allocations need the translator, and a watchpoint would see only its registers. */
	if (request->allocations && request->mode == MODE_WATCH)
		request->mode = MODE_EXACT;
	return true;
}

void options_print_help(void)
{
	puts("Usage: trace-attach [OPTIONS] PID...\n"
	     "       trace-attach [OPTIONS] -- COMMAND [ARG...]\n"
	     "       trace-attach --list | --doctor\n"
	     "\n"
	     "Records the memory accesses of a process, until it exits or you press Ctrl-C.\n"
	     "Without -o it prints a line for each access.");
	for (const struct spec *spec = specs; spec < specs + G_N_ELEMENTS(specs); spec++) {
		g_autofree char *usage = g_strdup_printf(
			"%s%c%s--%s%s%s", spec->letter ? "-" : " ",
			spec->letter ? spec->letter : ' ', spec->letter ? ", " : "  ", spec->name,
			spec->value && *spec->value != '[' ? " " : "", spec->value ?: "");

		if (spec->heading)
			printf("\n%s:\n", spec->heading);
		if (spec->help)
			printf("  %-31s %s\n", usage, spec->help);
	}
	puts("\nExamples:\n"
	     "  trace-attach --mode bursts --duration 1m --report 4242\n"
	     "  trace-attach -o app.trace --duration 1s 4242\n"
	     "  trace-attach --function solve -- ./app input\n"
	     "  srun trace-attach -o run.%r.trace -- ./app\n"
	     "\n"
	     "Exit status: 0, or the command's own; 125 if tracing fails; 2 for a usage error.\n"
	     "See trace-attach(1), and trace-report(1) for reading traces.");
}
