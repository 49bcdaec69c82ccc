/* Which addresses a simulation or an export uses: --addresses, --seed and --memory. */
#pragma once

#include "common/error.h"
#include "proto/tracerd.h"

#include <jansson.h>

enum addresses {
	ADDRESSES_VIRTUAL,
	ADDRESSES_PHYSICAL,
	ADDRESSES_ALLOCATED,
	ADDRESSES_NOT_CHOSEN,
};

extern struct addressing_options {
	char *addresses, *seed, *memory;
} addressing_options;

// clang-format off
#define ADDRESSING_OPTIONS \
	{"addresses", 0, 0, G_OPTION_ARG_STRING, &addressing_options.addresses, \
		"virtual, physical (as recorded) or allocated (at random)", "MODE"}, \
	{"seed", 0, 0, G_OPTION_ARG_STRING, &addressing_options.seed, \
		"Of the allocated pages (default: 1)", "N"}, \
	{"memory", 0, 0, G_OPTION_ARG_STRING, &addressing_options.memory, \
		"From which they are allocated (default: 8G)", "SIZE"}
// clang-format on

struct addressing;
struct trace;

/* Checks the options, and says what they ask for. */
bool addressing_configure(enum addresses *chosen, GError **error);

/*
 * `otherwise` holds if nothing was chosen; physical then gives way to `without_frames` if the trace
 * has none. *addressing is NULL for virtual addresses. The analysis needs ANALYSIS_OBJECTS for
 * others.
 */
bool addressing_start(struct addressing **addressing, struct trace *trace, enum addresses otherwise,
		      enum addresses without_frames, GError **error);
/* For each batch, before its accesses. Fails once the memory is used up. */
bool addressing_follow(struct addressing *addressing, const struct tracerd_batch *batch,
		       GError **error);
/* 0 if the trace does not say. */
uint64_t addressing_translate(struct addressing *addressing, uint32_t space, uint64_t address);
/* Adds "addresses", and what else is needed to repeat the result. `addressing` may be NULL. */
void addressing_describe(const struct addressing *addressing, json_t *result);
