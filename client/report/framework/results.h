/* What the results of several analyses have in common: ranked tables of counters, and findings. */
#pragma once

#include "client/report/framework/options.h"
#include "client/report/framework/output.h"
#include "client/report/framework/trace.h"

/* --topology, or else the traced machine. NULL if that is unknown. It lives in the scope. */
struct topology *trace_topology(struct trace *trace);

/* A struct of uint64_t counters, with the path in a row of each; a NULL path leaves one out. */
struct counters {
	const char *const *paths;
	size_t count;
	size_t rank; /* the counter that orders rows */
};

/* Returns the row. */
json_t *counters_to_json(const struct counters *counters, const void *values, json_t *row);
/* Adds the tables "functions" and "source_lines". `instructions` is parallel to `values`. */
void add_code_tables(json_t *result, struct trace *trace, const struct counters *counters,
		     const struct dense *values, const struct dense *instructions);
/* Adds the tables "objects" and "fields", from values by the index of what field_of() gives. */
void add_object_table(json_t *result, struct trace *trace, const struct counters *counters,
		      const struct dense *values);

/* Does nothing unless the trace is of samples. */
void warn_of_few_samples(struct trace *trace, uint64_t samples);

/* Appends a sentence to the result's "findings". A problem is something to change. */
void add_finding(json_t *result, const char *kind, bool problem, const json_t *place,
		 const char *format, ...) G_GNUC_PRINTF(5, 6);
/* What `summary` needs to rank a problem and to say it. */
struct advice {
	const char *object, *evidence, *change;
	uint64_t cycles; /* that it costs, by prices.h */
	uint64_t saving; /* of those, after the change; 0 if that cannot be simulated */
};

/* Adds to the latest finding. */
void add_advice(json_t *result, const struct advice *advice);
void print_findings(const json_t *result, FILE *out);
/* The columns that name the rows of those tables. */
extern const struct column function_columns[], line_columns[], object_columns[], field_columns[];

static inline double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / whole : 0;
}
