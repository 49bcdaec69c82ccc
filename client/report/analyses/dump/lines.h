/* A record as a line of text, CSV or JSON. */
#pragma once

#include "client/report/framework/analysis.h"

enum line_format {
	FORMAT_TEXT,
	FORMAT_CSV,
	FORMAT_JSONL,
};

struct line_style {
	enum line_format format;
	gboolean symbols, disassembly, times;
	bool values, physical; /* CSV has these columns */
};

/* Start with a style and a trace, and zeros. */
struct lines {
	struct line_style style;
	struct trace *trace;
	struct dense tails;   /* for append_access_line() */
	struct dense endings; /* for each instruction, how its lines end */
};

void lines_append_header(const struct line_style *style, GString *out);
void lines_append(struct lines *lines, const struct tracerd_batch *batch,
		  const struct tracerd_record *record, GString *out);
