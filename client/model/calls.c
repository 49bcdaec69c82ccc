#include "client/model/calls.h"

/* Return addresses further apart are on different stacks, as a signal handler's may be. */
#define LARGEST_STACK (UINT64_C(8) << 20)
/* More than fit in such a stack. Only calls on stacks that were abandoned pile up so. */
#define MOST_CALLS (1 << 20)

GArray *program_calls(struct program *program, uint32_t thread)
{
	GArray **calls = &program_thread(program, thread)->calls;

	return *calls ?: (*calls = SCOPE_ARRAY(struct open_call));
}

/*
 * By address, not one for one: longjmp() and exceptions leave calls without a return. Returns the
 * mark of the innermost that is left.
 */
static uint32_t unwind_to(GArray *calls, uint64_t slot)
{
	const struct open_call *all = (const void *)calls->data;

	while (calls->len && slot - all[calls->len - 1].slot < LARGEST_STACK)
		calls->len--;
	return calls->len ? all[calls->len - 1].mark : 0;
}

uint32_t calls_follow(GArray *calls, const struct tracerd_record *access)
{
	uint32_t mark =
		calls->len ? g_array_index(calls, struct open_call, calls->len - 1).mark : 0;

	if (access->instruction->branch == TRACERD_BRANCH_RETURN) {
		mark = unwind_to(calls, access->address - 1);
		unwind_to(calls, access->address);
	} else if (access_is_call(access)) {
		mark = unwind_to(calls, access->address);
		if (calls->len == MOST_CALLS)
			g_array_remove_range(calls, 0, MOST_CALLS / 2);
		g_array_append_vals(
			calls, &(struct open_call){access->address, access->instruction, mark}, 1);
	}
	return mark;
}
