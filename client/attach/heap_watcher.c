#include "client/attach/heap_watcher.h"

#include "client/attach/message.h"
#include "client/common/heap/story.h"
#include "common/cleanup.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>

#define PIPE_BYTES (1 << 20)

struct heap_watcher {
	GThread *thread;
	int fd;
};

void say_finding(const json_t *finding)
{
	g_autoptr(GString) text = g_string_new("trace-attach: ");

	story_append(text, finding);
	show_status(NULL);
	fputs(text->str, stderr);
}

static void follow(struct tracerd_reader *reader)
{
	/* A symbolizer takes one thread, and the session's has warned of files already. */
	g_autoptr(Symbolizer) symbolizer = symbolizer_new(NULL, NULL);
	struct ledger *ledger = ledger_new(reader, symbolizer);
	const struct tracerd_batch *batch;

	ledger->announce = say_finding;
	while (tracerd_reader_next(reader, &batch) == TRACERD_OK) {
		struct heap *heap = ledger_heap(ledger, batch);

		for (size_t i = 0; i < batch->count; i++)
			ledger_take(ledger, heap, batch, &batch->records[i]);
	}
	ledger_free(ledger);
}

/* Whoever cuts the trace short has the better reason to give, so errors go unsaid. */
static void *run_watcher(void *argument)
{
	struct heap_watcher *watcher = argument;
	struct tracerd_options options = {.size = sizeof(options), .want = TRACERD_WANT_EVENTS};
	struct tracerd_reader *reader;
	char rest[PIPE_BUF];

	if (tracerd_reader_open(watcher->fd, &options, &reader) == TRACERD_OK)
		follow(reader);
	tracerd_reader_close(reader);
	while (TEMP_FAILURE_RETRY(read(watcher->fd, rest, sizeof(rest))) > 0)
		;
	return NULL;
}

struct heap_watcher *heap_watcher_start(int *fd, GError **error)
{
	sigset_t all, before;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0) {
		fail_errno(error, "cannot make a pipe");
		return NULL;
	}

	struct heap_watcher *watcher = g_new(struct heap_watcher, 1);

	*fd = ends[1];
	watcher->fd = ends[0];
	fcntl(*fd, F_SETPIPE_SZ, PIPE_BYTES);
	/* Signals are another thread's to take. */
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	watcher->thread = g_thread_try_new("heap", run_watcher, watcher, error);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!watcher->thread)
		g_clear_pointer(&watcher, heap_watcher_finish);
	return watcher;
}

void heap_watcher_finish(struct heap_watcher *watcher)
{
	if (watcher->thread)
		g_thread_join(watcher->thread);
	close_fd(&watcher->fd);
	g_free(watcher);
}
