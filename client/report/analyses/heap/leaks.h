/* Turns the scans for leaks that a trace has into findings. */
#pragma once

#include "client/model/findings/findings.h"
#include "proto/leaks.h"

struct leaks {
	struct findings *findings;
	struct usage by_reach[REACH_WHOLLY + 1];
	GHashTable *leaders;	     /* an indirect leak's finding -> that of the definite one */
	unsigned scanned, too_large; /* processes */
	unsigned ended;		     /* those that had blocks left at their end, and no scan */
	GHashTable *scanned_spaces;
};

void leaks_init(struct leaks *leaks, struct findings *findings);
/* Takes any event, before the heap does. */
void leaks_follow(struct leaks *leaks, const struct tracerd_batch *batch,
		  const struct tracerd_record *event);
/* The result's member "leaks". */
json_t *leaks_to_json(const struct leaks *leaks);
void leaks_print(FILE *out, const json_t *leaks);
