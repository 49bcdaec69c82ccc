/* Which file each thread of an export goes to. */
#pragma once

#include "client/report/exports/format.h"

struct files {
	const struct format *format;
	const char *pattern; /* of each thread's file; NULL if there is one file for all */
	struct sink *whole;  /* that one file */
	GHashTable *tids;
	unsigned threads;
	unsigned left_out; /* threads after the first, where one file cannot hold them */
};

/* suffix, such as ".gz", goes on the names that it makes up.  */
bool files_open(struct files *files, const struct format *format, const char *path,
		const char *suffix, const struct trace *trace, GError **error);
bool files_close(struct files *files, GError **error);

/* Sets the sink, or leaves it NULL for a thread that is left out. May change the tid. */
bool files_connect(struct files *files, struct thread_output *output, GError **error);
bool files_disconnect(struct files *files, struct thread_output *output, GError **error);
