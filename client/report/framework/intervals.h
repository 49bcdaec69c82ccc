/* Gives the figures of a result 95% intervals, from how they vary over the scaler's estimates. */
#pragma once

#include "client/common/json.h"

/* In each object: {member: [low, high]}. */
#define INTERVALS "interval95"
/*
 * An analysis may give this in the same form, for what else a figure may be. If the two together
 * leave it too open, the figure becomes null.
 */
#define DOUBTS "doubts"
#define WIDEST_DOUBT 0.15

struct sampling {
	uint64_t bursts;
	double pace_doubt; /* their mean */
};

/* The first of `variants` is at another pace. Each of the rest lacks a group of bursts. */
void intervals_add(json_t *result, const json_t *variants, struct sampling sampling);
void doubt_add(json_t *object, const char *member, double low, double high);
/* That of the figure at this path, or NULL. */
const json_t *interval_at(const json_t *object, const char *path);
