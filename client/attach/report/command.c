#include "client/attach/report/command.h"

#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACE_DESCRIPTOR 3
#define STATUS_OF_FINDINGS 1

static char *find_program(void)
{
	g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
	g_autofree char *directory = g_path_get_dirname(self ?: "");
	g_autofree char *beside = g_build_filename(directory, "trace-report", NULL);

	return self && access(beside, X_OK) == 0 ? g_steal_pointer(&beside)
						 : g_strdup("trace-report");
}

static void set_up(void *context)
{
	const struct report_command *command = context;
	sigset_t none;

	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (!command->is_in_background)
		return;
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0});
	prctl(PR_SET_PDEATHSIG, SIGTERM);
}

bool report_command_start(const struct report_command *command, pid_t *pid, GError **error)
{
	g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
	g_autofree char *program = find_program();
	g_autoptr(GError) cause = NULL;

	g_strv_builder_add(builder, program);
	g_strv_builder_addv(builder, (const char **)command->words);
	if (command->more)
		g_strv_builder_addv(builder, (const char **)command->more);

	g_auto(GStrv) arguments = g_strv_builder_end(builder);

	return g_spawn_async_with_pipes_and_fds(
		       NULL, (const char *const *)arguments, NULL,
		       G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, set_up, (void *)command, -1,
		       command->out == STDOUT_FILENO ? -1 : command->out, -1, &command->trace,
		       &(int){TRACE_DESCRIPTOR}, command->trace >= 0, pid, NULL, NULL, NULL,
		       &cause) ||
	       fail(error, ERROR_FAILED, "--report: %s", cause->message);
}

bool report_command_run(const struct report_command *command, GError **error)
{
	int status = 0;
	pid_t pid;

	if (!report_command_start(command, &pid, error))
		return false;
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	return (WIFEXITED(status) ? WEXITSTATUS(status) <= STATUS_OF_FINDINGS
				  : WTERMSIG(status) == SIGPIPE) ||
	       fail(error, ERROR_FAILED, "trace-report %s has failed", command->words[0]);
}
