/* Accesses by page and thread, for numalize's page file. */
#pragma once

#include "client/common/sparse.h"
#include "client/report/framework/trace.h"

struct page_usage {
	struct trace *trace;
	struct sparse firsts;	/* the first access to each page */
	struct sparse accesses; /* uint64_t, with the thread in place of the space */
	uint32_t threads;	/* the caller's to set: the number of columns */
};

void usage_init(struct page_usage *usage, struct trace *trace);
void usage_add(struct page_usage *usage, const struct tracerd_batch *batch,
	       const struct tracerd_record *access);
/* A numalize_writer. */
void usage_write_csv(void *context, FILE *file);
