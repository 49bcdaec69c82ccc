/* Says which lines and objects moved between threads, and why. */
#pragma once

#include "client/report/analyses/sharing/coherence.h"
#include "client/report/framework/analysis.h"

/* Adds the totals and tables of transfers to a result, with findings. After coherence_finish(). */
void verdicts_report(json_t *result, struct trace *trace, const struct coherence *lines);
void verdicts_print(const json_t *result, FILE *out);
