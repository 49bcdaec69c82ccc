/* A thread that reads a copy of the trace from a pipe. */
#pragma once

#include "common/error.h"

/* Sets both ends before the thread runs. They are the caller's to close, also on failure. */
GThread *pipe_thread_start(const char *name, GThreadFunc run, void *argument, int *read_end,
			   int *write_end, GError **error);
/* Reads to the end, so that the writer never blocks. */
void pipe_drain(int read_end);
