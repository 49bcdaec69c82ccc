/* Ranks the findings of several analyses by one measure. */
#pragma once

#include "client/report/framework/analysis.h"

extern struct analysis numa_analysis, sharing_analysis;

/*
 * {"cycles", "findings", "forecasts", "notes"}, of a result with the parts "locality", "sharing"
 * and "numa".
 */
json_t *rank_findings(const json_t *result);
/* Whether "numa" replays a machine that nobody asked for. */
bool is_forecast(const json_t *result);

/* Gives it "share" and "speedup", out of so many cycles. */
void finding_set_share(json_t *finding, uint64_t all);
/* A new array, in which each has its "rank". */
json_t *findings_in_order(json_t *findings);
