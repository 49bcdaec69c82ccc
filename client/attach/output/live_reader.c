#include "client/attach/output/pipe_thread.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <unistd.h>

GThread *pipe_thread_start(const char *name, GThreadFunc run, void *argument, int *read_end,
			   int *write_end, GError **error)
{
	sigset_t all, before;
	int ends[2] = {-1, -1};
	int result = pipe2(ends, O_CLOEXEC);

	*read_end = ends[0];
	*write_end = ends[1];
	if (result < 0) {
		fail_errno(error, "cannot make a pipe");
		return NULL;
	}
	/* Signals are another thread's to take. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);

	GThread *thread = g_thread_try_new(name, run, argument, error);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return thread;
}

void pipe_drain(int read_end)
{
	char rest[PIPE_BUF];

	while (TEMP_FAILURE_RETRY(read(read_end, rest, sizeof(rest))) > 0)
		;
}
