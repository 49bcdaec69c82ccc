#include "client/report/framework/report.h"
#include "client/report/subcommands.h"
#include "common/streams.h"

#include <locale.h>
#include <signal.h>

static void give_up_on_memory(const char *what)
{
	fprintf(stderr,
		"trace-report: out of memory for %s; try --thread, --window or --jobs 1, "
		"or a machine with more\n",
		what);
	_exit(EXIT_TROUBLE);
}

static void print_usage(FILE *out)
{
	fputs("Usage: trace-report SUBCOMMAND [OPTIONS] FILE...\n\n"
	      "Analyses and exports the traces that trace-attach writes. - reads stdin.\n\n",
	      out);
	for (struct analysis *const *analysis = analyses; *analysis; analysis++)
		fprintf(out, "  %-9s %s\n", (*analysis)->name, (*analysis)->summary);
	fputs("\n'trace-report SUBCOMMAND --help' lists its options. See also trace-report(1).\n",
	      out);
}

static bool dispatch(int argc, char **argv, int *status, GError **error)
{
	const char *word = argv[0];
	struct analysis *analysis = analysis_find(word);

	if (analysis)
		return report_run(analysis, argc, argv, status, error);
	if (g_str_equal(word, "help") && argc == 2 && analysis_find(argv[1]))
		return dispatch(2, (char *[]){argv[1], "--help", NULL}, status, error);
	if (g_str_equal(word, "--help") || g_str_equal(word, "-h") || g_str_equal(word, "help"))
		print_usage(stdout);
	else if (g_str_equal(word, "--version"))
		puts("trace-report " TRACERD_VERSION);
	else if (g_file_test(word, G_FILE_TEST_IS_REGULAR))
		return fail(error, ERROR_USAGE,
			    "a subcommand comes first, as in 'trace-report counts %s'", word);
	else
		return fail(error, ERROR_USAGE, "'%s' is no subcommand; see 'trace-report --help'",
			    word);
	return true;
}

/* With stdout closed, a subcommand whose verdict is the exit status has still done its work. */
static bool flush_report(const char *word, GError **error)
{
	const struct analysis *analysis = analysis_find(word);

	return (analysis && analysis->status && stdout_is_closed()) ||
	       (!fflush(stdout) && !ferror(stdout)) || fail_errno(error, "cannot write the report");
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;
	int status = EXIT_SUCCESS;

	streams_guard();
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_TROUBLE;
	}
	/* GLib reads options and prints help in the locale's encoding; our text is always UTF-8. */
	setlocale(LC_CTYPE, "C.UTF-8");
	/* `| head` ends us quietly, even under a parent that ignores the signal. */
	signal(SIGPIPE, SIG_DFL);
	/* GLib sets this up at its first use. If two threads race to, errno fails a good number. */
	g_ascii_strtoull("0", NULL, 10);
	memory_guard(give_up_on_memory);
	/* For what outlives the traces. It ends with the program. */
	scope_begin();
	if (dispatch(argc - 1, argv + 1, &status, &error) && flush_report(argv[1], &error))
		return status;
	print_line(stderr, "trace-report: %s", error->message);
	return EXIT_TROUBLE;
}
