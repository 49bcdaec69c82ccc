/* What a command line asks of an analysis. */
#pragma once

#include "client/report/framework/analysis.h"

struct job {
	struct analysis *analysis;
	GPtrArray *files;			 /* this rank's */
	GArray *tids, *thread_numbers, *windows; /* uint64_t; empty: all */
	uint64_t from, to;			 /* nanoseconds */
	char *output;
	unsigned cores;
	bool many;	      /* more than one file was named */
	unsigned rank, ranks; /* ranks is 0 unless the files were split among them */
};

/* argv[0] is the subcommand. The job lives in the scope. */
bool job_parse(struct job *job, struct analysis *analysis, int argc, char **argv, GError **error);

bool job_filters(const struct job *job);
bool job_selects(const struct job *job, const struct tracerd_batch *batch);
