/* The readable line of an instruction or access, as trace-attach and trace-report dump print it. */
#pragma once

#include "client/symbols/symbols.h"

typedef struct line_formatter LineFormatter;

/* For the records of one reader. The symbolizer and the reader must outlive it. */
struct line_formatter *line_formatter_new(struct symbolizer *symbolizer,
					  const struct tracerd_reader *reader);
void line_formatter_free(struct line_formatter *formatter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LineFormatter, line_formatter_free)

/*
 * Appends thread, kind, address, size, pc, function and source line, without a newline. The
 * record's kind is TRACERD_FLUSH or lower.
 */
void line_formatter_append(struct line_formatter *formatter, GString *out, uint32_t tid,
			   const struct tracerd_record *record);
