/*
 * The caches behind struct cost, beside those of the changes that it predicts. Each thread has a
 * core, and no core disturbs another's caches: transfers are the sharing analysis's to count.
 */
#pragma once

#include "client/report/analyses/locality/locality.h"

struct simulation *simulation_new(struct trace *trace);
void simulation_switch(struct simulation *simulation, const struct tracerd_batch *batch);
void simulation_access(struct simulation *simulation, const struct tracerd_record *access,
		       struct cost *cost);
void simulation_event(struct simulation *simulation, const struct tracerd_record *event);
void simulation_finish(struct simulation *simulation);
