/*
 * Writes some of a trace's records as a trace that stands alone. What was left out but still
 * matters, such as a thread's start and the mappings, is told before the next record that is kept.
 */
#pragma once

#include "client/report/framework/trace.h"
#include "proto/writer.h"

struct copy;

/* The trace must be read in merged order, with WANT_RUNS. fd stays open. */
struct copy *copy_new(const struct trace *trace, int fd);
void copy_close(struct copy *copy);

/* Keeps `count` of a block record's instructions, after its first `skip`. */
void copy_run(struct copy *copy, const struct tracerd_batch *batch,
	      const struct tracerd_record *run, unsigned skip, unsigned count);
void copy_event(struct copy *copy, const struct tracerd_batch *batch,
		const struct tracerd_record *event);
/* Takes each event that is not kept. */
void copy_pass_over(struct copy *copy, const struct tracerd_batch *batch,
		    const struct tracerd_record *event);

bool copy_failed(const struct copy *copy);
/* The totals' bytes are those of the whole file. */
bool copy_finish(struct copy *copy, struct writer_totals *totals, GError **error);
