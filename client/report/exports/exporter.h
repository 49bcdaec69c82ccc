/* Takes a range of a trace's instructions through a format and into its files. */
#pragma once

#include "client/report/exports/files.h"

#define EXPORTER_WANTS (TRACERD_WANT_INSTRUCTIONS | TRACERD_WANT_ACCESSES | TRACERD_WANT_EVENTS)

struct export_order {
	const struct format *format;
	const char *path;
	uint64_t skip, count;
	bool expand_rep, compress;
};

struct exporter {
	struct export_order order;
	struct trace *trace;
	struct addressing *addressing;
	void *shared;
	struct files files;
	struct dense threads;
	struct dense by_instruction;
	struct export_totals totals;
	uint64_t position; /* instructions so far, the skipped ones too */
	bool is_done;
};

struct exporter *exporter_new(struct trace *trace, const struct export_order *order,
			      GError **error);
/* After a failure its files are closed, so that a compressed one is not left cut short. */
bool exporter_take(struct exporter *exporter, const struct tracerd_batch *batch, GError **error);
/* For a batch that is left out: its thread has gone on somewhere else. */
void exporter_pass(struct exporter *exporter, const struct tracerd_batch *batch);
bool exporter_close(struct exporter *exporter, GError **error);
