/* What a command line asks of an analysis. */
#pragma once

#include "client/report/framework/analysis.h"

struct job {
	struct analysis *analysis;
	GPtrArray *files;			 /* this rank's */
	GArray *tids, *thread_numbers, *windows; /* uint64_t; empty: all */
	char *output;
	gboolean json;
	unsigned cores;
	bool many;	      /* more than one file was named */
	unsigned rank, ranks; /* ranks is 0 unless the files were split among them */
};

/* argv[0] is the subcommand. Clear the job afterwards, whether this fails or not. */
bool job_parse(struct job *job, struct analysis *analysis, int argc, char **argv, GError **error);
void job_clear(struct job *job);

bool job_filters(const struct job *job);
bool job_selects(const struct job *job, const struct tracerd_batch *batch);

/* Parses a subcommand's options, with --help. *operands are the other words. */
bool options_parse(GOptionContext *context, int argc, char **argv, char ***operands,
		   GError **error);
/* Opens a file to write, unless it is a trace: `-o` before a list of them must not lose one. */
int output_open(const char *path, GError **error);
/*
 * The first makes that file stdout, and the second empties it: a report that fails in between
 * leaves the last one as it was. NULL and "-" change nothing.
 */
bool output_redirect(const char *path, GError **error);
bool output_begin(const char *path, GError **error);
