/*
 * How far a trace of bursts leaves the misses open. Its figures come from caches that keep what the
 * last burst has left. Caches that begin each burst empty miss at least as often as the real ones,
 * and differ from them only until they are full.
 */
#pragma once

#include "client/report/analyses/cache/hierarchy.h"
#include "client/report/framework/scaler.h"

struct cold {
	struct hierarchy *hierarchy;
	GHashTable *cores; /* that have run in this burst */
	uint64_t warm_up_fills[LEVEL_COUNT];
	uint64_t least_misses[LEVEL_COUNT], most_misses[LEVEL_COUNT];
};

struct cold *cold_new(const struct layout *layout);
void cold_consume(struct cold *cold, uint32_t core, const struct tracerd_batch *batch);
void cold_scale(struct cold *cold, struct scaler *scaler);
