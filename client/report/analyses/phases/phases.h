#pragma once

#include "client/report/framework/analysis.h"

extern struct analysis phases_analysis;

/* A line for each of a result's "phases". */
void phases_print_briefly(const json_t *phases, FILE *out);
