/* --watch in an exact trace: keeps only the watched accesses, each with its instruction. */
#pragma once

#include "daemon/target/watches.h"
#include "proto/writer.h"

struct filter;

/* For one stream. The watches must outlive it. */
struct filter *filter_new(struct writer *writer, const struct watches *watches);
void filter_free(struct filter *filter);

/* As stream_append() and stream_append_tail(), which a NULL filter just calls. */
bool filter_append(struct filter *filter, struct stream *stream, const uint64_t *words,
		   size_t count);
bool filter_append_tail(struct filter *filter, struct stream *stream, const uint64_t *run,
			unsigned skip);
