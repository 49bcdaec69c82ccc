/* What a line of text adds for a watch hit: the value, and the nearest callers. */
#pragma once

#include "client/symbols/symbols.h"

typedef struct hit_formatter HitFormatter;

/* For the records of one reader. The symbolizer and the reader must outlive it. */
struct hit_formatter *hit_formatter_new(struct symbolizer *symbolizer,
					const struct tracerd_reader *reader);
void hit_formatter_free(struct hit_formatter *formatter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HitFormatter, hit_formatter_free)

/* Takes every event, in order. */
void hit_formatter_follow(struct hit_formatter *formatter, const struct tracerd_batch *batch,
			  const struct tracerd_record *event);
/* For batch->records[index], an access. Appends nothing unless it is the last of a hit. */
void hit_formatter_append(struct hit_formatter *formatter, GString *out,
			  const struct tracerd_batch *batch, size_t index);
