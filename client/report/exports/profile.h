/* Costs by function and line, for viewers of profiles. */
#pragma once

#include "client/common/json.h"
#include "client/report/exports/sink.h"

/* The members of a row of costs that a profile has, ending with NULL. */
const char *const *profile_figures(const json_t *report);

/* Both take a report of the locality analysis. */
void callgrind_write(struct sink *sink, const json_t *report);
void pprof_write(struct sink *sink, const json_t *report);
