#pragma once

#include "client/report/framework/analysis.h"

/* In the order of --help. Ends with NULL. */
extern struct analysis *const analyses[];
/* It combines the reports of the others, so it stands above them. */
extern struct analysis merge_analysis;

struct analysis *analysis_find(const char *name);
