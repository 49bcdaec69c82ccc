/* The names and intervals of numalize's CSV files. */
#pragma once

#include "client/report/framework/trace.h"

#define NUMALIZE_WHOLE UINT64_MAX

/* Makes the directory, so that a bad one is refused before the trace is read. */
bool numalize_prepare(const struct trace *trace, GError **error);

typedef void numalize_writer(void *context, FILE *file);

/* Writes NAME.full.SUFFIX, or NAME.000012.SUFFIX for an interval. */
bool numalize_write(const struct trace *trace, uint64_t interval, const char *suffix,
		    numalize_writer *write_rows, void *context, GError **error);

/* Fails if --interval cuts the trace, up to this time, into more pieces than anyone can use. */
bool numalize_check_interval(uint64_t time, GError **error);
