#include "tests/unit/puppet.h"

#include <glib.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static pid_t puppet;
static int line[2];

static void *obey(void *unused);

static int perform(enum command command)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	pthread_t successor;
	int fds[2];

	switch (command) {
	case HIDE:
		return prctl(PR_SET_DUMPABLE, 0);
	case LOAD_FILTER:
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow});
	case OPEN_MEMFD:
		fds[0] = memfd_create("ring", 0);
		dprintf(fds[0], "mark");
		return fds[0];
	case OPEN_PIPE:
		return pipe(fds) ? -1 : fds[0];
	case END_LEADER:
		return syscall(SYS_exit, pthread_create(&successor, NULL, obey, NULL));
	case RUN_ANOTHER_PROGRAM:
		return execl("/bin/sleep", "sleep", "60", NULL);
	default:
		return 0;
	}
}

static void *obey(void *unused G_GNUC_UNUSED)
{
	enum command command;

	while (read(line[1], &command, sizeof(command)) > 0) {
		int result = perform(command);

		send(line[1], &result, sizeof(result), 0);
	}
	_exit(0);
}

pid_t puppet_start(uid_t uid)
{
	socketpair(AF_UNIX, SOCK_STREAM, 0, line);
	puppet = fork();
	if (puppet == 0) {
		close(line[0]);
		if (uid != getuid() && (setgid(uid) || setuid(uid) || prctl(PR_SET_DUMPABLE, 1)))
			_exit(1);
		obey(NULL);
	}
	close(line[1]);
	g_assert(puppet > 0 && puppet_ask(NOTHING) == 0);
	return puppet;
}

void puppet_end(void)
{
	close(line[0]);
	kill(puppet, SIGKILL);
	g_assert(waitpid(puppet, NULL, 0) == puppet);
}

int puppet_ask(enum command command)
{
	int result = 0;

	if (write(line[0], &command, sizeof(command)) != sizeof(command) ||
	    (command < END_LEADER && read(line[0], &result, sizeof(result)) != sizeof(result)))
		return -1;
	return result;
}
