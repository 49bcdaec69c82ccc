/* A report: the result of one trace, or the totals and results of many. */
#pragma once

#include "client/report/framework/analysis.h"

#define REPORT_VERSION 1

/* Runs a subcommand. argv[0] is its name. */
bool report_run(struct analysis *analysis, int argc, char **argv, int *status, GError **error);

/* The report on many traces, from an array of their results. */
json_t *report_of_many(const struct analysis *analysis, json_t *results);
/* Prints it on stdout, or hands it to present(), and sets the exit status. */
bool report_emit(const struct analysis *analysis, const json_t *report, bool json, int *status,
		 GError **error);
