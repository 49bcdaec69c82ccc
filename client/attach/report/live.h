/*
 * Has trace-report draw its table from the trace's file as that grows. A reader that falls behind
 * then holds nobody up.
 */
#pragma once

#include "common/error.h"

struct live_table;

/* NULL if it cannot be shown. The trace must have been begun. */
struct live_table *live_table_start(const char *path);
void live_table_stop(struct live_table *live);
