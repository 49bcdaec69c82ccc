/* A thread that reads a trace from a pipe, and prints a line on stdout for each access. */
#pragma once

#include "client/attach/output/live_reader.h"
#include "client/attach/output/room.h"

#include <stdatomic.h>

struct text_printer {
	struct live_reader live;
	struct room *room;
	atomic_bool is_muted; /* once any thread sets it, the trace is read and dropped */
};

/*
 * Sets *fd to the end to write to, which the caller closes before waiting. shares_stdout says that
 * a launched command writes there too.
 */
bool text_printer_start(struct text_printer *printer, bool shares_stdout, int *fd, GError **error);
