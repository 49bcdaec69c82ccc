/* Finds the same function, line or object in two runs, though the program was built again. */
#pragma once

#include "client/common/json.h"

enum subject {
	SUBJECT_FUNCTION,
	SUBJECT_LINE,
	SUBJECT_OBJECT,
	SUBJECTS,
};

/* What rows of costs have, ending with NULL. Cycles come first. */
extern const char *const figure_names[];

/* Pairs {"old", "new"} of the sums of those rows by subject. Either of the two may be missing. */
json_t *match_costs(enum subject subject, const json_t *old, const json_t *new);
