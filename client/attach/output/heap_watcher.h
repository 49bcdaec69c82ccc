/* With --allocations: reads the trace as it is written, and tells of bad frees and crashes. */
#pragma once

#include "common/error.h"

#include <jansson.h>

struct heap_watcher;
struct trace_file;

/* Write the trace to *copy, which is the watcher's. */
struct heap_watcher *heap_watcher_start(struct trace_file **copy, GError **error);
/* A crash is on its way in the trace. */
void heap_watcher_expect_crash(struct heap_watcher *watcher);
/* Waits until it has told of those, and so of all before them. They must have been written. */
void heap_watcher_await_crashes(struct heap_watcher *watcher);
/* Waits until it has told all, and frees it. */
void heap_watcher_finish(struct heap_watcher *watcher);

/* Prints one on stderr. Any thread may call it. */
void say_finding(const json_t *finding);
