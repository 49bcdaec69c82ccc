/* A thread that reads the trace from a pipe while it is being written. */
#pragma once

#include "client/model/program.h"

struct live_reader {
	uint32_t want; /* enum tracerd_want */
	/*
	 * Runs on the thread, with a model of its own. If it sets `error` the pipe is closed.
	 * Otherwise the rest is read and dropped, so that the writer never blocks.
	 */
	void (*consume)(void *context, struct tracerd_reader *reader, struct program *program);
	void *context;

	GThread *thread;
	int fd;
	GError *error;
};

/* The first three members are set. The caller closes *write_end, also on failure. */
bool live_reader_start(struct live_reader *live, int *write_end, GError **error);
/* Waits for the thread, once the write end is closed, and gives its failure, once. */
bool live_reader_wait(struct live_reader *live, GError **error);
