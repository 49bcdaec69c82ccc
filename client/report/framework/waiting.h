/*
 * Takes the spinning out of a trace. A thread waits when it goes round the same instructions with
 * the same addresses, lap after lap, and the loop shows that it expects someone else to end it: it
 * pauses or yields, polls memory that processes share, or computes nothing at all.
 */
#pragma once

#include "client/report/framework/scaler.h"
#include "client/report/framework/trace.h"
#include "proto/reader.h"

#define WAITING_WANTS (TRACERD_WANT_BLOCKS | WANT_RUNS | TRACERD_WANT_EVENTS)

struct waiting *waiting_new(struct trace *trace);
/* The batch without the runs that wait and their accesses. It is valid until the next call. */
const struct tracerd_batch *waiting_filter(struct waiting *waiting,
					   const struct tracerd_batch *batch);
void waiting_scale(void *state, struct scaler *scaler);
/* {"instructions", "accesses", "share", "place"}, or NULL if nothing waited. */
json_t *waiting_to_json(struct waiting *waiting);
/* The line for a result that has such a member "waiting". */
void waiting_print(const json_t *result, FILE *out);
