#include "client/attach/output/heap_watcher.h"

#include "client/attach/cli/message.h"
#include "client/model/findings/findings.h"
#include "common/cleanup.h"

#include <fcntl.h>

#define PIPE_BYTES (1 << 20)
/* A damaged trace, or a stderr that nobody reads, must not keep the target from dying. */
#define PATIENCE_US (30 * G_TIME_SPAN_SECOND)

void say_finding(const json_t *finding)
{
	g_autofree char *text = NULL;
	size_t size = 0;
	/* In one write, so that no other thread's message falls within it. */
	FILE *memory = open_memstream(&text, &size);

	if (!memory)
		return;
	finding_print(memory, finding);
	fclose(memory);
	show_status(NULL);
	fprintf(stderr, "trace-attach: %s", text);
}

/* Whoever cuts the trace short has the better reason to give, so errors go unsaid. */
static void follow(void *context, struct tracerd_reader *reader, struct program *program)
{
	struct heap_watcher *watcher = context;
	struct findings *findings = findings_new(program);
	const struct tracerd_batch *batch;
	struct stack_keeper *stacks = SCOPE_NEW(struct stack_keeper, 1);

	findings->announce = say_finding;
	while (tracerd_reader_next(reader, &batch) == TRACERD_OK) {
		heap_prefetch(program_space(program, batch->space)->heap, batch);
		FOR_EACH_RECORD (record, batch) {
			findings_follow(findings, batch, record);
			if (record->kind == TRACERD_CRASH)
				g_async_queue_push(watcher->told, watcher);
			else if (record->kind <= TRACERD_UNMAP)
				stack_keeper_follow(stacks, batch, record);
			else if (record->kind == TRACERD_HEAP_SCAN && !record->event->fields[1])
				g_async_queue_push(
					watcher->inventories,
					inventory_take(program_space(program, batch->space)->heap,
						       stacks, record->event->fields[0]));
		}
	}
	watcher->misses_allocator = findings_miss_allocator(findings);
}

bool heap_watcher_start(struct heap_watcher *watcher, GError **error)
{
	*watcher = (struct heap_watcher){
		.live = {TRACERD_WANT_EVENTS, follow, .context = watcher},
		.fd = -1,
		.told = OWNED(g_async_queue_new(), g_async_queue_unref),
		.inventories = OWNED(g_async_queue_new_full((GDestroyNotify)inventory_free),
				     g_async_queue_unref),
	};
	if (!live_reader_start(&watcher->live, &watcher->fd, error))
		return false;
	fcntl(watcher->fd, F_SETPIPE_SZ, PIPE_BYTES);
	watcher->copy = trace_file_new(watcher->fd, 0);
	return true;
}

void heap_watcher_await_crashes(struct heap_watcher *watcher)
{
	while (watcher->expected && g_async_queue_timeout_pop(watcher->told, PATIENCE_US))
		watcher->expected--;
}

struct inventory *heap_watcher_await_inventory(struct heap_watcher *watcher, uint64_t scan)
{
	struct inventory *inventory = NULL;

	while (watcher->copy &&
	       (inventory = g_async_queue_timeout_pop(watcher->inventories, PATIENCE_US)) &&
	       inventory->scan != scan)
		inventory_free(inventory);
	return inventory;
}

void heap_watcher_finish(struct heap_watcher *watcher)
{
	if (watcher->copy)
		trace_file_finish(watcher->copy, NULL);
	g_clear_pointer(&watcher->copy, trace_file_free);
	close_fd(&watcher->fd);
	live_reader_wait(&watcher->live, NULL);
}
