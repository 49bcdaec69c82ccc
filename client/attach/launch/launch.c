#include "client/attach/launch/launch.h"

#include "client/attach/cli/message.h"
#include "common/cleanup.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

char *find_command(const char *name, int *status, GError **error)
{
	bool is_path = strchr(name, '/');
	g_autofree char *found = g_find_program_in_path(name);

	/* A relative path stays as typed: a script sees it as its own name. */
	if (found)
		return is_path ? g_strdup(name) : g_steal_pointer(&found);
	*status = EXIT_NOT_FOUND;
	if (!is_path) {
		fail(error, ERROR_FAILED, "cannot run '%s': it is not in PATH%s%s", name,
		     access(name, F_OK) == 0 ? "; try ./" : "",
		     access(name, F_OK) == 0 ? name : "");
	} else if (access(name, F_OK) < 0) {
		fail_errno(error, "cannot run %s", name);
	} else {
		*status = EXIT_CANNOT_RUN;
		fail(error, ERROR_FAILED, "cannot run %s: it is not an executable file", name);
	}
	return NULL;
}

static bool send_word(int fd, int word)
{
	return TEMP_FAILURE_RETRY(send(fd, &word, sizeof(word), MSG_NOSIGNAL)) == sizeof(word);
}

static bool receive_word(int fd, int *word, int flags)
{
	return TEMP_FAILURE_RETRY(recv(fd, word, sizeof(*word), flags)) == sizeof(*word);
}

static G_NORETURN void run_child(int fd, const char *path, char **command, bool lend_stderr)
{
	int word;

	if (!receive_word(fd, &word, 0))
		_exit(EXIT_TRACING_FAILED);
	/* EINVAL means that there is no Yama, and nothing to allow. */
	prctl(PR_SET_PTRACER, (unsigned long)word);
	if (!send_word(fd, 0) || !receive_word(fd, &word, 0) ||
	    (lend_stderr && dup2(STDERR_FILENO, STDOUT_FILENO) < 0))
		_exit(EXIT_TRACING_FAILED);
	/* Unlike execv(), this hands a script without "#!" to the shell. */
	execvp(path, command);

	int cause = errno;

	send_word(fd, cause);
	_exit(cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

pid_t fork_with_socket(int *fd)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;

	pid_t pid = fork();

	close_fd(&ends[pid != 0]);
	*fd = ends[pid == 0];
	if (pid < 0)
		close_fd(fd);
	return pid;
}

bool launch_start(struct launch *launch, const char *path, char **command, bool lend_stderr,
		  GError **error)
{
	pid_t pid = fork_with_socket(&launch->fd);

	if (pid == 0)
		run_child(launch->fd, path, command, lend_stderr);
	launch->pid = MAX(pid, 0);
	launch->name = command[0];
	return pid > 0 || fail_errno(error, "cannot launch %s", command[0]);
}

void drop_inherited_descriptors(bool keep_stdout)
{
	g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
	AUTO_CLOSE int nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);

	/* All that we have opened ourselves are close-on-exec. */
	for (const char *name; descriptors && (name = g_dir_read_name(descriptors));) {
		int fd = (int)strtol(name, NULL, 10);

		if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
			close(fd);
	}
	dup2(nothing, STDIN_FILENO);
	if (!keep_stdout)
		dup2(nothing, STDOUT_FILENO);
}

bool launch_name_tracer(struct launch *launch, pid_t tracer, GError **error)
{
	int answer;

	return (send_word(launch->fd, tracer) && receive_word(launch->fd, &answer, 0)) ||
	       fail(error, ERROR_GONE, "%s was killed before it started", launch->name);
}

void launch_release(struct launch *launch)
{
	if (launch->pid && !launch->released)
		launch->released = send_word(launch->fd, 0);
}

void launch_cancel(struct launch *launch)
{
	if (launch->pid && !launch->released)
		kill(launch->pid, SIGKILL);
}

bool launch_has_exited(const struct launch *launch)
{
	siginfo_t info = {0};

	return waitid(P_PID, launch->pid, &info, WEXITED | WNOWAIT | WNOHANG) < 0 || info.si_pid;
}

void launch_wait(const struct launch *launch)
{
	siginfo_t info;

	TEMP_FAILURE_RETRY(waitid(P_PID, launch->pid, &info, WEXITED | WNOWAIT));
}

bool launch_check_exec(const struct launch *launch, GError **error)
{
	int cause;

	if (!launch->released || !receive_word(launch->fd, &cause, 0))
		return true;
	/* The file was there a moment ago. */
	return fail(error, ERROR_FAILED, "cannot run %s: %s", launch->name,
		    cause == ENOENT ? "its interpreter is missing" : g_strerror(cause));
}

int launch_finish(struct launch *launch)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0));
	close_fd(&launch->fd);
	launch->pid = 0;
	return WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}
