/* What the heap has held, by the stacks that allocated it. */
#pragma once

#include "client/model/program.h"

/* {"bytes", "blocks"} */
json_t *usage_to_json(struct usage usage);
/* The same, with the largest "stacks"; top is 0 for all. */
json_t *usage_at_peak(struct program *program, unsigned top);
json_t *usage_at_end(struct program *program, unsigned top);

void usage_print(FILE *out, const char *before, const json_t *usage);
void usage_print_stacks(FILE *out, const char *title, const json_t *usage);
