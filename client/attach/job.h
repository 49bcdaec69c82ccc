/* --job and --ranks: a trace-attach for each rank of a running job, and one report. */
#pragma once

#include "client/attach/cli/options.h"

/* Returns the exit status. */
int job_run(struct options *options);
