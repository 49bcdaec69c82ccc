/* A sample of an instruction that is about to run, kept until it is known to have run. */
#pragma once

#include "daemon/worker/engines/perf/collector.h"
#include "daemon/worker/engines/x86/exact/lone.h"

struct pending;

/* Both return NULL if the accesses cannot be known. The first takes general registers only. */
struct pending *pending_from_sample(const struct lone *lone, const struct perf_sample *sample);
struct pending *pending_from_stop(const struct lone *lone, struct tap *tap);
void pending_free(struct pending *pending);

uint64_t pending_pc(const struct pending *pending);
void pending_record(const struct pending *pending, struct tap *tap);
