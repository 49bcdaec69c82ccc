/* One pass over one trace. */
#pragma once

#include "client/report/framework/job.h"

/* The result of the job's analysis for this file, with its member "trace". */
json_t *pass_run(const struct job *job, const char *file, unsigned cores, GError **error);
