#include "daemon/worker/engines/x86/translate/ahead.h"

void ahead_add_successors(struct ahead *ahead, const struct plan *plan, unsigned depth)
{
	for (unsigned i = plan->successor_count; depth < AHEAD_DEPTHS && i-- > 0;) {
		ahead->at[depth].wishes[ahead->at[depth].top++ % AHEAD_WIDTH] =
			(struct wish){plan->successors[i], plan->scan->order.flavour, depth};
		ahead->at[depth].count = MIN(ahead->at[depth].count + 1, AHEAD_WIDTH);
	}
}

bool ahead_take(struct ahead *ahead, struct wish *wish)
{
	for (unsigned depth = 0; depth < AHEAD_DEPTHS; depth++) {
		if (ahead->at[depth].count) {
			ahead->at[depth].count--;
			*wish = ahead->at[depth].wishes[--ahead->at[depth].top % AHEAD_WIDTH];
			return true;
		}
	}
	return false;
}
