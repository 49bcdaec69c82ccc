/* What the options of a cache simulation ask for: its layout, and which core each thread gets. */
#pragma once

#include "client/report/analyses/cache/layout.h"
#include "client/report/framework/addressing.h"
#include "client/report/framework/analysis.h"

extern struct setup_options {
	char **changes;
	char *policy, *line_size, *page_size;
	int cores;
	gboolean recorded_cpus, no_invalidation, prefetch;
} setup_options;

// clang-format off
#define SETUP_OPTIONS \
	{"level", 0, 0, G_OPTION_ARG_STRING_ARRAY, &setup_options.changes, \
		"Set a cache or TLB, as in L1D=48K,12 or L3=8M,16,srrip,shared or L2=none", \
		"LEVEL=SPEC"}, \
	{"policy", 0, 0, G_OPTION_ARG_STRING, &setup_options.policy, \
		"Replacement in all levels: lru (default), fifo, lfu, srrip or random", "NAME"}, \
	{"line-size", 0, 0, G_OPTION_ARG_STRING, &setup_options.line_size, \
		"Size of a cache line", "SIZE"}, \
	{"cores", 0, 0, G_OPTION_ARG_INT, &setup_options.cores, "Simulate this many cores", "N"}, \
	{"recorded-cpus", 0, 0, G_OPTION_ARG_NONE, &setup_options.recorded_cpus, \
		"Run threads where they really ran, not each on one core", NULL}, \
	OPTION_TOPOLOGY, ADDRESSING_OPTIONS
// clang-format on

bool setup_configure(GError **error);
/* Whether any of the options that describe the caches was given. */
bool setup_is_given(void);
struct layout *setup_layout(struct trace *trace, GError **error);
/* As addressing_start(), with physical addresses if the trace has them. */
bool setup_addressing(struct addressing **addressing, struct trace *trace,
		      const struct layout *layout, enum addresses without_frames, GError **error);

struct seats {
	const struct layout *layout;
	struct dense of_thread, of_cpu; /* uint32_t: a position in layout.cores, plus 1 */
	uint32_t *load;			/* live threads on each core */
};

void seats_init(struct seats *seats, const struct layout *layout);
/* A thread starts on the first of the least busy cores, and stays there. */
uint32_t seats_choose(struct seats *seats, const struct tracerd_batch *batch);
void seats_leave(struct seats *seats, uint32_t core);
