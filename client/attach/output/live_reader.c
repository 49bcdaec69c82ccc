#include "client/attach/output/live_reader.h"

#include "common/cleanup.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>

static void *read_trace(void *argument)
{
	struct live_reader *live = argument;
	struct tracerd_options options = {.size = sizeof(options), .want = live->want};
	SCOPE_UNTIL_RETURN;
	struct tracerd_reader *reader;
	char rest[PIPE_BUF];

	/* The session has warned of missing files already. */
	if (tracerd_reader_open(live->fd, &options, &reader) == TRACERD_OK)
		live->consume(live->context, reader, program_new(reader, NULL, NULL));
	else
		fail(&live->error, ERROR_FAILED, "%s", tracerd_reader_error(reader));
	tracerd_reader_close(reader);
	while (!live->error && TEMP_FAILURE_RETRY(read(live->fd, rest, sizeof(rest))) > 0)
		continue;
	close_fd(&live->fd);
	return NULL;
}

bool live_reader_start(struct live_reader *live, int *write_end, GError **error)
{
	sigset_t all, before;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return fail_errno(error, "cannot make a pipe");
	live->fd = ends[0];
	*write_end = ends[1];
	/* Signals are another thread's to take. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	live->thread = g_thread_try_new("reader", read_trace, live, error);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!live->thread)
		close(live->fd);
	return live->thread;
}

bool live_reader_wait(struct live_reader *live, GError **error)
{
	g_clear_pointer(&live->thread, g_thread_join);
	if (!live->error)
		return true;
	g_propagate_error(error, g_steal_pointer(&live->error));
	return false;
}
