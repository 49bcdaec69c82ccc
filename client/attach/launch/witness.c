#include "client/attach/launch/witness.h"

#include "client/attach/launch/launch.h"
#include "common/cleanup.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* Slurm and systemd signal a job's processes one by one, and timeout(1) its child, then all. */
#define PATIENCE_NS 50000000
#define ANSWER_MS 2000

static G_NORETURN void serve(int fd)
{
	int number;

	/* Whoever signals every trace-attach by name does not mean the group. */
	prctl(PR_SET_NAME, "signal-witness");
	dup2(fd, 0);
	closefrom(1);
	while (TEMP_FAILURE_RETRY(recv(0, &number, sizeof(number), 0)) == sizeof(number)) {
		struct timespec patience = {.tv_nsec = PATIENCE_NS};
		sigset_t set;

		sigemptyset(&set);
		sigaddset(&set, number);

		bool saw = TEMP_FAILURE_RETRY(sigtimedwait(&set, NULL, &patience)) == number;

		send(0, &saw, sizeof(saw), MSG_NOSIGNAL);
	}
	_exit(0);
}

bool witness_start(struct witness *witness, GError **error)
{
	pid_t pid = fork_with_socket(&witness->fd);

	if (pid == 0)
		serve(witness->fd);
	witness->pid = MAX(pid, 0);
	return pid > 0 || fail_errno(error, "cannot fork");
}

bool witness_saw(const struct witness *witness, int number)
{
	struct pollfd answer = {.fd = witness->fd, .events = POLLIN};
	bool saw = false;

	/* Drop an answer that came too late for its question. */
	recv(witness->fd, &saw, sizeof(saw), MSG_DONTWAIT);
	return send(witness->fd, &number, sizeof(number), MSG_NOSIGNAL) == sizeof(number) &&
	       TEMP_FAILURE_RETRY(poll(&answer, 1, ANSWER_MS)) == 1 &&
	       recv(witness->fd, &saw, sizeof(saw), 0) == sizeof(saw) && saw;
}

void witness_stop(struct witness *witness)
{
	if (!witness->pid)
		return;
	close_fd(&witness->fd);
	kill(witness->pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(witness->pid, NULL, 0));
	witness->pid = 0;
}
