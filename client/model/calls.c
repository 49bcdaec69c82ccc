#include "client/model/calls.h"

#include "proto/events.h"

/* Return addresses further apart are on different stacks, as a signal handler's may be. */
#define LARGEST_STACK (UINT64_C(8) << 20)
/* More than fit in such a stack. Only calls on stacks that were abandoned pile up so. */
#define MOST_CALLS (1 << 20)
#define MOST_COROUTINES (1 << 16)
/* Copying a deeper stack at each switch would take longer than all else. */
#define DEEPEST_COROUTINE 1024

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

static bool is_open(const GArray *calls, uint64_t slot)
{
	for (guint i = calls->len; i--;)
		if (g_array_index(calls, struct open_call, i).slot == slot)
			return true;
	return false;
}

/* A return from no open call goes on in another coroutine: one that has left there, or a new one.
 */
static void switch_stacks(struct program_thread *thread, uint64_t slot)
{
	GArray *calls = thread->calls;
	void *resumed = NULL;

	if (!thread->suspended_calls)
		thread->suspended_calls = OWNED(
			g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
			g_hash_table_unref);
	g_hash_table_steal_extended(thread->suspended_calls, KEY(slot), NULL, &resumed);
	if (g_hash_table_size(thread->suspended_calls) == MOST_COROUTINES)
		g_hash_table_remove_all(thread->suspended_calls);
	if (calls->len && calls->len <= DEEPEST_COROUTINE)
		g_hash_table_insert(
			thread->suspended_calls,
			KEY(g_array_index(calls, struct open_call, calls->len - 1).slot),
			g_array_copy(calls));
	g_array_set_size(calls, 0);
	if (resumed) {
		g_array_append_vals(calls, ((GArray *)resumed)->data, ((GArray *)resumed)->len);
		g_array_unref(resumed);
	}
}

uint32_t calls_follow(struct program *program, uint32_t thread, const struct tracerd_record *access)
{
	GArray *calls = program_calls(program, thread);
	bool is_return = access->instruction->branch == TRACERD_BRANCH_RETURN;

	if (is_return && !is_open(calls, access->address))
		switch_stacks(program_thread(program, thread), access->address);

	uint32_t mark = unwind_to(calls, access->address - is_return);

	if (calls->len == MOST_CALLS)
		g_array_remove_range(calls, 0, MOST_CALLS / 2);
	if (is_return && calls->len)
		program_thread(program, thread)->left_call =
			g_array_index(calls, struct open_call, calls->len - 1).instruction;
	if (is_return)
		unwind_to(calls, access->address);
	else
		g_array_append_vals(
			calls, &(struct open_call){access->address, access->instruction, mark}, 1);
	return mark;
}

void calls_trail(struct program *program, const struct tracerd_batch *batch,
		 const struct tracerd_instruction *instruction, const struct tracerd_record *event,
		 struct call_trail *trail)
{
	const GArray *calls = program_calls(program, batch->thread);
	const struct tracerd_instruction *left = program_thread(program, batch->thread)->left_call;

	trail->pc =
		event ? event->event->fields[event_field_index(event_kind(event->kind), FIELD_PC)]
		      : instruction->pc;
	trail->mapping =
		event ? program_code_at(program, batch->space, trail->pc) : instruction->mapping;
	trail->count = 0;
	/* What only its result tells of a string routine comes after its return. */
	if (event && event->kind == TRACERD_STRING_READ && !event->event->fields[5] && left)
		trail->calls[trail->count++] = left;
	for (unsigned i = calls->len; i-- && trail->count < TRAIL_CALLS;)
		trail->calls[trail->count++] =
			g_array_index(calls, struct open_call, i).instruction;
}
