#include "client/attach/report/reporter.h"

#include "client/attach/cli/message.h"
#include "client/attach/output/header.h"
#include "client/attach/report/command.h"
#include "client/attach/report/gather.h"
#include "client/attach/report/live.h"
#include "client/common/scope.h"
#include "common/cleanup.h"

#include <fcntl.h>

/* Above those that a child is given. */
#define LEAST_DESCRIPTOR 4

char **report_words(const struct options *options, GError **error)
{
	AUTO_CLOSE int nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
	g_autoptr(GError) cause = NULL;
	char **words;

	if (!g_shell_parse_argv(options->report, NULL, &words, &cause)) {
		fail(error, ERROR_USAGE, "--report: %s", cause->message);
		return NULL;
	}
	OWNED(words, g_strfreev);
	if (report_command_run(&(struct report_command){(char *[]){words[0], "--help", NULL}, NULL,
							-1, .out = nothing},
			       NULL))
		return words;
	fail(error, ERROR_USAGE, "--report: trace-report cannot make '%s'", words[0]);
	return NULL;
}

/* /tmp is often in memory, which the job may need. */
static bool make_temporary(struct reporter *reporter, struct options *options, GError **error)
{
	const char *directory = g_getenv("TMPDIR")
					?: access("/var/tmp", W_OK) == 0 ? "/var/tmp"
									 : "/tmp";
	char *path = OWNED(g_build_filename(directory, "tracerd-XXXXXX.trace", NULL), g_free);
	AUTO_CLOSE int fd = g_mkstemp_full(path, O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
	g_autoptr(GString) pattern = g_string_new(path);

	if (fd < 0)
		return fail_errno(
			error,
			"cannot make a temporary file in %s (-o or TMPDIR names another place)",
			directory);
	g_string_replace(pattern, "%", "%%", 0);
	reporter->temporary = path;
	options->output = OWNED(g_strdup(pattern->str), g_free);
	options->is_output_temporary = true;
	return true;
}

bool reporter_prepare(struct reporter *reporter, struct options *options, GError **error)
{
	if (!options->report)
		return true;
	if (options->output && g_file_test(options->output, G_FILE_TEST_EXISTS) &&
	    !g_file_test(options->output, G_FILE_TEST_IS_REGULAR))
		return fail(error, ERROR_USAGE, "--report cannot read %s again; leave -o out",
			    options->output);
	if (!(reporter->words = report_words(options, error)))
		return false;
	reporter->out = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, LEAST_DESCRIPTOR);
	return options->output || make_temporary(reporter, options, error);
}

void reporter_show_live(struct reporter *reporter, const struct options *options, const char *path)
{
	if (!reporter->words || reporter->has_tried_live)
		return;
	reporter->has_tried_live = true;
	if (!options->quiet && !options->keep_last && options->request.mode != MODE_FAULTS &&
	    rank_in(environ, NULL) < 0 && may_draw())
		reporter->live = live_table_start(path);
}

void reporter_hide_live(struct reporter *reporter)
{
	g_clear_pointer(&reporter->live, live_table_stop);
}

static bool names_own_file(char **words)
{
	for (; *words; words++)
		if (g_str_equal(*words, "-o") || g_str_has_prefix(*words, "--output"))
			return true;
	return false;
}

static bool report(const struct reporter *reporter, const struct options *options, int rank,
		   int trace, GError **error)
{
	unsigned ranks = 0;
	g_autofree char *shared = options->command ? gather_directory_of_job(&ranks) : NULL;

	if (names_own_file(reporter->words) || (!shared && !options->gather))
		return trace < 0 ||
		       report_command_run(
			       &(struct report_command){reporter->words,
							(const char *const[]){TRACE_OPERAND, NULL},
							trace, .out = reporter->out},
			       error);

	bool has_left =
		gather_leave(options->gather ?: shared, rank, reporter->words, trace, error);

	if (options->gather)
		return has_left;
	if (gather_is_last(shared, ranks))
		return gather_merge(shared, reporter->words, reporter->out,
				    has_left ? error : NULL) &&
		       has_left;
	if (has_left && rank == 0 && !options->quiet)
		say("the last rank to end prints the report, if all share this directory; the "
		    "parts are in %s",
		    shared);
	return has_left;
}

bool reporter_finish(struct reporter *reporter, const struct options *options, const char *path,
		     GError **error)
{
	if (!reporter->words)
		return true;

	AUTO_CLOSE int trace = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
	bool is_done = path && trace < 0 ? fail_errno(error, "cannot read %s", path)
					 : report(reporter, options,
						  (int)json_integer_value(json_object_get(
							  options->request.header, "rank")),
						  trace, error);

	close_fd(&reporter->out);
	if (reporter->temporary && (is_done || !path))
		unlink(reporter->temporary);
	else if (reporter->temporary)
		g_prefix_error(error, "the trace is kept in %s, as ", path);
	return is_done;
}
