#include "client/attach/job.h"

#include "client/attach/cli/message.h"
#include "client/attach/ranks.h"
#include "client/attach/report/gather.h"
#include "client/attach/session.h"

#include <signal.h>
#include <sys/wait.h>

/* As --gather's value: this is one node's part of a job, and there is no report. */
#define NOWHERE "/dev/null"

static void stopping_signals(sigset_t *set)
{
	sigemptyset(set);
	for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, 0};
	     *number; number++)
		sigaddset(set, *number);
}

/* Returns the worst exit status. One from the terminal reaches the children by itself. */
static int relay_signals_until_gone(GArray *children)
{
	sigset_t set;
	int worst = 0;

	stopping_signals(&set);
	while (children->len) {
		siginfo_t signal = {0};
		int number = sigwaitinfo(&set, &signal), status;

		for (unsigned i = children->len; i--;) {
			pid_t child = g_array_index(children, pid_t, i);

			if (waitpid(child, &status, WNOHANG) == child) {
				worst = MAX(worst, WIFEXITED(status) ? WEXITSTATUS(status)
								     : EXIT_TRACING_FAILED);
				g_array_remove_index_fast(children, i);
			} else if (number > 0 && number != SIGCHLD && signal.si_code != SI_KERNEL) {
				kill(child, SIGINT);
			}
		}
	}
	return worst;
}

static void unblock_signals(G_GNUC_UNUSED void *unused)
{
	sigset_t set;

	stopping_signals(&set);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
}

static bool start_ranks(struct options *options, GArray *children, GError **error)
{
	const GArray *pids =
		options->job ? ranks_of_job(options->job) : ranks_of_launcher(options->request.pid);

	if (!pids->len && options->job)
		say_warning("job %s has no rank of yours on %s", options->job, g_get_host_name());
	else if (!pids->len)
		return fail(error, ERROR_GONE, "no process of yours below %d has a rank",
			    options->request.pid);
	else if (!options->quiet)
		say("tracing %u rank%s on %s (Ctrl-C detaches)", pids->len,
		    pids->len == 1 ? "" : "s", g_get_host_name());
	FOR_EACH (const pid_t, pid, pids) {
		pid_t child = fork();

		if (child < 0)
			return fail_errno(error, "cannot start a process for each rank");
		if (child == 0) {
			unblock_signals(NULL);
			options->request.pid = *pid;
			options->quiet = true;
			_exit(session_run(options));
		}
		g_array_append_val(children, child);
	}
	return true;
}

/* What an allocation has put into our environment would be taken for options. */
static char **without_slurm(void)
{
	g_autoptr(GStrvBuilder) kept = g_strv_builder_new();

	for (char **variable = environ; *variable; variable++)
		if (!g_str_has_prefix(*variable, "SLURM_") ||
		    g_str_has_prefix(*variable, "SLURM_CONF"))
			g_strv_builder_add(kept, *variable);
	return g_strv_builder_end(kept);
}

static bool start_on_all_nodes(const struct options *options, const char *gather, GArray *children,
			       GError **error)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *id = g_strndup(options->job, strcspn(options->job, "."));
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_auto(GStrv) environment = without_slurm();
	g_autoptr(GError) cause = NULL;
	pid_t child;

	g_strv_builder_add_many(builder, "srun", "--jobid", id, "--overlap", "--whole",
				"--ntasks-per-node=1", "--cpu-bind=none", "--mpi=none",
				"--input=none", "--disable-status", self ?: "trace-attach",
				"--gather", gather, NULL);
	FOR_EACH_POINTER (const char, word, options->given)
		g_strv_builder_add(builder, word);
	if (options->output)
		g_strv_builder_add_many(builder, "--output", options->output, NULL);

	g_auto(GStrv) arguments = g_strv_builder_end(builder);

	if (!g_spawn_async(NULL, arguments, environment,
			   G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, unblock_signals, NULL,
			   &child, &cause))
		return fail(error, ERROR_FAILED, "--job needs Slurm's srun: %s", cause->message);
	g_array_append_val(children, child);
	return true;
}

static bool check_options(const struct options *options, GError **error)
{
	if (options->job && !g_regex_match_simple("^[0-9]+(\\.[0-9]+)?$", options->job, 0, 0))
		return fail(error, ERROR_USAGE, "--job: '%s' is no job id, such as 4711 or 4711.0",
			    options->job);
	if (options->output ? !strstr(options->output, "%r") && !strstr(options->output, "%p")
			    : !options->report)
		return fail(error, ERROR_USAGE,
			    "each rank has a trace of its own: give --report, or -o with %%r in "
			    "the name");
	return true;
}

int job_run(struct options *options)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *directory = NULL;
	GArray *children = SCOPE_ARRAY(pid_t);
	bool is_on_node = options->gather || !options->job;
	char **words = NULL;
	sigset_t set;

	signal(SIGCHLD, SIG_DFL);
	if (!check_options(options, &error))
		return say_error(error);
	if (options->report && !options->gather) {
		if (!(words = report_words(options, &error)))
			return say_error(error);
		/* Other nodes must see it. */
		directory = g_canonicalize_filename(".tracerd-report-XXXXXX",
						    options->job ? NULL : g_get_tmp_dir());
		if (!g_mkdtemp(directory)) {
			fail_errno(&error, "cannot make %s for the ranks' reports", directory);
			return say_error(error);
		}
		options->gather = directory;
	}
	stopping_signals(&set);
	sigprocmask(SIG_BLOCK, &set, NULL);
	if (!(is_on_node ? start_ranks(options, children, &error)
			 : start_on_all_nodes(options, directory ?: NOWHERE, children, &error)))
		FOR_EACH (const pid_t, child, children)
			kill(*child, SIGINT);

	int status = relay_signals_until_gone(children);

	if (directory)
		gather_merge(directory, words, STDOUT_FILENO, error ? NULL : &error);
	options->gather = NULL;
	return error ? say_error(error) : status ? EXIT_TRACING_FAILED : 0;
}
