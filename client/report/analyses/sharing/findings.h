/* Says which objects are falsely shared, or could be, and what the trace cannot tell. */
#pragma once

#include "client/report/analyses/sharing/habits.h"
#include "client/report/framework/analysis.h"

void sharing_find(json_t *result, struct trace *trace, const struct habits *habits);
