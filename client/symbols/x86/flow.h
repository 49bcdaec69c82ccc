/* Follows values through a function, along all its branches, until nothing changes. */
#pragma once

#include "client/symbols/x86/machine.h"

struct flow {
	struct machine machine; /* the caller sets its module, routine and `found` */
	/* On the last round alone, each instruction before it runs. */
	void (*visit)(struct flow *flow, const struct machine_instruction *instruction);
	/* In every round, in place of machine_run(). May be NULL. */
	void (*run)(struct flow *flow, const struct machine_instruction *instruction);
	bool is_settled; /* this is the last round */
};

/* It visits nothing in a function that is too large, or that does not settle. */
void flow_through(struct flow *flow);
