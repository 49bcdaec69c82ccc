#include "client/model/calls.h"

/* Return addresses further apart are on different stacks, as a signal handler's may be. */
#define LARGEST_STACK (UINT64_C(8) << 20)
/* More than fit in such a stack. Only calls on stacks that were abandoned pile up so. */
#define MOST_CALLS (1 << 20)

/*
 * By address, not one for one: longjmp() and exceptions leave calls without a return. Returns the
 * mark of the innermost that is left.
 */
static uint32_t unwind_to(GArray *calls, uint64_t slot)
{
	const struct open_call *all = (const void *)calls->data;

	while (calls->len && slot - all[calls->len - 1].slot < LARGEST_STACK)
		calls->len--;
	return calls_mark(calls);
}

uint32_t calls_follow(GArray *calls, const struct tracerd_record *access)
{
	bool is_return = access->instruction->branch == TRACERD_BRANCH_RETURN;
	uint32_t mark = unwind_to(calls, access->address - is_return);

	if (calls->len == MOST_CALLS)
		g_array_remove_range(calls, 0, MOST_CALLS / 2);
	if (is_return)
		unwind_to(calls, access->address);
	else
		g_array_append_vals(
			calls, &(struct open_call){access->address, access->instruction, mark}, 1);
	return mark;
}
