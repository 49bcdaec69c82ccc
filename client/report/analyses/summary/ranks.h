/* One summary for all ranks of a job. */
#pragma once

#include "client/common/json.h"

/*
 * Gives the total the "findings", "forecasts" and "notes" of all results, and "differences": the
 * ranks that are unlike most.
 */
void ranks_combine(json_t *total, const json_t *results);
/* "ranks 0-2,5", from a member "ranks". The caller frees it. */
char *ranks_text(const json_t *row);
