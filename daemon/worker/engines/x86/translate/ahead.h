/*
 * Blocks that direct branches lead to, for the worker to translate while the program runs. Those
 * nearest to the latest miss come first, and old ones are dropped.
 */
#pragma once

#include "daemon/worker/engines/x86/translate/plan/plan.h"

#define AHEAD_DEPTHS 4
#define AHEAD_WIDTH 32

struct wish {
	struct successor block;
	enum flavour flavour;
	unsigned depth; /* how many blocks lie between it and one that was missed */
};

struct ahead {
	struct {
		unsigned top, count;
		struct wish wishes[AHEAD_WIDTH];
	} at[AHEAD_DEPTHS];
};

void ahead_add_successors(struct ahead *ahead, const struct plan *plan, unsigned depth);
/* False if there is none. */
bool ahead_take(struct ahead *ahead, struct wish *wish);
