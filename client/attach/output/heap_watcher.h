/* With --allocations: reads the trace as it is written, and tells of bad frees and crashes. */
#pragma once

#include "client/attach/leaks/inventory.h"
#include "client/attach/output/live_reader.h"
#include "proto/file.h"

struct heap_watcher {
	struct live_reader live;
	struct trace_file *copy;  /* write the trace here too; NULL unless it runs */
	int fd;			  /* of the copy */
	unsigned expected;	  /* count each crash that is on its way in the trace */
	GAsyncQueue *told;	  /* an item for each crash that it has told of */
	GAsyncQueue *inventories; /* one for each scan for leaks */
	bool misses_allocator;	  /* once it has finished */
};

bool heap_watcher_start(struct heap_watcher *watcher, GError **error);
/* Waits until it has told of those, and so of all before them. They must have been written. */
void heap_watcher_await_crashes(struct heap_watcher *watcher);
/* The heap as it was at this scan, which must have been written; NULL if that does not come. */
struct inventory *heap_watcher_await_inventory(struct heap_watcher *watcher, uint64_t scan);
/* Waits until it has told all. May be repeated. */
void heap_watcher_finish(struct heap_watcher *watcher);

/* Prints one on stderr. Any thread may call it. */
void say_finding(const json_t *finding);
