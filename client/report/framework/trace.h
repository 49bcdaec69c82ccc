/* One trace as it is being read. Only one thread uses it, and all that it points to. */
#pragma once

#include "client/model/fields.h"

struct trace {
	const char *name; /* the file's, as the user gave it */
	struct tracerd_reader *reader;
	json_t *header;
	json_t *footer;	    /* NULL until the end, and if the trace is cut or damaged */
	const char *damage; /* why reading ended early, or NULL */
	uint32_t want;	    /* what the reader delivers */
	unsigned cores;	    /* that its analyses may keep busy */
	uint64_t line_size, page_size;
	bool exact;    /* it has every access of its windows, not samples or watch hits */
	bool bursts;   /* those windows stand for the whole run */
	bool filtered; /* --thread, --window, --from or --to leaves records out */
	bool narrowed, has_match; /* see selection.h */
	bool only;		  /* no other file is in this report */
	bool done;		  /* an analysis that runs alone sets this when it needs no more */

	struct program *program;
	struct objects *objects; /* the program's; NULL without ANALYSIS_OBJECTS */
	struct dense selected_code, selected_data;
	json_t *warnings;
	struct scope *scope; /* frees all of it, and of its analyses */
	struct decoder_thread *decoder;
	uint64_t position; /* bytes of the input up to the latest batch */
};

/* "-" is stdin. It begins a scope, which closing it ends. */
struct trace *trace_open(const char *name, const struct tracerd_options *options, GError **error);
void trace_close(struct trace *trace);
/* Decodes on a second thread from now on. decoder_thread.h says what is then left of `reader`. */
void trace_decode_on_thread(struct trace *trace);
/* *batch is NULL at the end, which may be early: see `damage`. */
bool trace_next(struct trace *trace, const struct tracerd_batch **batch, GError **error);
/* The "trace" member of a result, and whether it is of an exact trace or of bursts. */
json_t *trace_describe(const struct trace *trace);
bool result_has_runs(const json_t *result);
/* The last part of the traced program's path, or `otherwise`. The caller frees it. */
char *trace_program_name(const struct trace *trace, const char *otherwise);
/* The engine that ran last, as far as is known. */
const char *trace_engine(const struct trace *trace);

/* Goes to stderr once the trace is read, and into the result's trace.warnings. Said only once. */
void trace_warn(struct trace *trace, const char *format, ...) G_GNUC_PRINTF(2, 3);
