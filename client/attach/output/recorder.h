/* --keep-last: holds the newest chunks of records in memory, and writes them when the trace ends.
 */
#pragma once

#include "client/attach/output/live_reader.h"
#include "client/attach/output/past_events.h"

struct flight_recorder {
	uint64_t limit; /* 0 unless it runs */
	GQueue chunks;	/* GBytes */
	uint64_t size;
	uint64_t dropped_until; /* 0 if nothing was */

	/* What is dropped goes to a reader. */
	struct live_reader live;
	struct trace_file *dropped;
	int fd;
	struct past_events past;
};

bool flight_recorder_start(struct flight_recorder *recorder, uint64_t limit, GError **error);
/* As trace_file_write(). */
bool flight_recorder_write(struct flight_recorder *recorder, struct trace_file *file,
			   const void *bytes, size_t size, GError **error);
/* Writes what it holds, unless the footer has had that done. It then runs no more. */
bool flight_recorder_finish(struct flight_recorder *recorder, struct trace_file *file,
			    GError **error);
