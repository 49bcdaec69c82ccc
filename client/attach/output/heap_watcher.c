#include "client/attach/output/heap_watcher.h"

#include "client/attach/cli/message.h"
#include "client/attach/output/pipe_thread.h"
#include "client/model/heap/story.h"
#include "common/cleanup.h"

#include <fcntl.h>

#define PIPE_BYTES (1 << 20)
/* A damaged trace, or a stderr that nobody reads, must not keep the target from dying. */
#define PATIENCE_US (30 * G_TIME_SPAN_SECOND)

struct heap_watcher {
	GThread *thread;
	int fd;
	GAsyncQueue *told; /* an item for each crash that has been */
	unsigned expected;
};

void say_finding(const json_t *finding)
{
	g_autoptr(GString) text = g_string_new("trace-attach: ");

	story_append(text, finding);
	show_status(NULL);
	fputs(text->str, stderr);
}

static void follow(struct heap_watcher *watcher, struct tracerd_reader *reader)
{
	/* A symbolizer takes one thread, and the session's has warned of files already. */
	g_autoptr(Symbolizer) symbolizer = symbolizer_new(NULL, NULL);
	struct ledger *ledger = ledger_new(reader, symbolizer);
	const struct tracerd_batch *batch;

	ledger->announce = say_finding;
	while (tracerd_reader_next(reader, &batch) == TRACERD_OK) {
		struct heap *heap = ledger_heap(ledger, batch);

		ledger_look_ahead(heap, batch);
		for (size_t i = 0; i < batch->count; i++) {
			ledger_take(ledger, heap, batch, &batch->records[i]);
			if (batch->records[i].kind == TRACERD_CRASH)
				g_async_queue_push(watcher->told, watcher);
		}
	}
	ledger_free(ledger);
}

/* Whoever cuts the trace short has the better reason to give, so errors go unsaid. */
static void *run_watcher(void *argument)
{
	struct heap_watcher *watcher = argument;
	struct tracerd_options options = {.size = sizeof(options), .want = TRACERD_WANT_EVENTS};
	struct tracerd_reader *reader;

	if (tracerd_reader_open(watcher->fd, &options, &reader) == TRACERD_OK)
		follow(watcher, reader);
	tracerd_reader_close(reader);
	pipe_drain(watcher->fd);
	return NULL;
}

struct heap_watcher *heap_watcher_start(int *fd, GError **error)
{
	struct heap_watcher *watcher = g_new0(struct heap_watcher, 1);

	watcher->told = g_async_queue_new();
	watcher->thread = pipe_thread_start("heap", run_watcher, watcher, &watcher->fd, fd, error);
	if (watcher->thread)
		fcntl(*fd, F_SETPIPE_SZ, PIPE_BYTES);
	else
		g_clear_pointer(&watcher, heap_watcher_finish);
	return watcher;
}

void heap_watcher_expect_crash(struct heap_watcher *watcher)
{
	watcher->expected++;
}

void heap_watcher_await_crashes(struct heap_watcher *watcher)
{
	while (watcher->expected && g_async_queue_timeout_pop(watcher->told, PATIENCE_US))
		watcher->expected--;
}

void heap_watcher_finish(struct heap_watcher *watcher)
{
	if (watcher->thread)
		g_thread_join(watcher->thread);
	close_fd(&watcher->fd);
	g_async_queue_unref(watcher->told);
	g_free(watcher);
}
