/* What sharing, numa, cache and reuse have in common: options, ranked tables and findings. */
#pragma once

#include "client/common/memory.h"
#include "client/report/framework/objects.h"
#include "common/topology.h"

#include <stdio.h>

/* An option that several of them take means the same to all, also within one html report. */
struct study_options {
	int top;
	char *topology_text, *interval_text, *numalize;

	/* Set by study_configure(). */
	struct topology *topology;
	uint64_t interval; /* nanoseconds, or 0 */
};

extern struct study_options study;

#define STUDY_OPTION_TOP                                                                        \
	{                                                                                       \
		"top", 0, 0, G_OPTION_ARG_INT, &study.top, "Rows in each table; 0 for all", "N" \
	}
#define STUDY_OPTION_TOPOLOGY                                                                \
	{                                                                                    \
		"topology", 0, 0, G_OPTION_ARG_FILENAME, &study.topology_text,               \
			"Replay on this machine: NODESxCPUS, a JSON file or a copy of /sys", \
			"MACHINE"                                                            \
	}
#define STUDY_OPTION_INTERVAL(help)                                                       \
	{                                                                                 \
		"interval", 0, 0, G_OPTION_ARG_STRING, &study.interval_text, help, "TIME" \
	}
#define STUDY_OPTION_NUMALIZE                                             \
	{                                                                 \
		"numalize", 0, 0, G_OPTION_ARG_FILENAME, &study.numalize, \
			"Also write numalize's CSV files here", "DIR"     \
	}

bool study_configure(GError **error);
/* For an option whose value is a power of two, in bytes. Leaves *size alone if text is NULL. */
bool study_parse_size(const char *option, const char *text, uint64_t least, uint64_t *size,
		      GError **error);
/* --topology, or else the traced machine. NULL if that is unknown. The caller frees it. */
struct topology *study_topology(struct trace *trace);

/* A struct of uint64_t counters, with the path in a row of each; a NULL path leaves one out. */
struct counters {
	const char *const *paths;
	size_t count;
	size_t rank; /* the counter that orders rows */
};

void counters_to_json(const struct counters *counters, const void *values, json_t *row);
/* Adds the tables "functions" and "source_lines". `instructions` is parallel to `values`. */
void study_code_tables(json_t *result, struct trace *trace, const struct counters *counters,
		       const struct dense *values, const struct dense *instructions);
/* Adds the table "objects". */
void study_object_table(json_t *result, struct trace *trace, const struct counters *counters,
			const struct dense *values);

/* The pid and tid of each thread that has been seen, under its number. */
struct thread_id {
	uint32_t pid, tid;
};

static inline void study_note_thread(struct dense *ids, const struct tracerd_batch *batch)
{
	*DENSE_AT(ids, struct thread_id, batch->thread) =
		(struct thread_id){batch->pid, batch->tid};
}

/* One more than the highest number seen. */
uint32_t study_thread_count(const struct dense *ids);
/* {"thread", "pid", "tid"} */
json_t *study_thread_row(const struct dense *ids, uint32_t thread);

/* Appends a sentence to the result's "findings". A problem is something to change. */
void study_finding(json_t *result, const char *kind, bool problem, const json_t *place,
		   const char *format, ...) G_GNUC_PRINTF(5, 6);
void study_print_findings(const json_t *result, FILE *out);
/* An array of rows of counts, in which row and column i have the same name. */
void study_print_matrix(FILE *out, const char *title, const json_t *matrix, char *const *names);

static inline double share_of(uint64_t part, uint64_t whole)
{
	return whole ? (double)part / whole : 0;
}
