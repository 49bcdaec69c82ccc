#include "daemon/worker/observers/library_calls.h"

static void library_calls_free(struct library_calls *calls)
{
	g_free(calls->offload_details);
	g_free(calls);
}

DEFINE_PART(struct library_calls, library_calls_of, thread,
	    PART_FROM(struct library_calls, .allocator = allocator_calls_of(owner)),
	    library_calls_free);

void library_enter_string(struct library_calls *calls, const struct string_entry *entry)
{
	const struct calls *stack = calls->allocator->stack;

	if (!string_record_entry(calls->allocator->recorder, entry) || calls->string_depth ||
	    !calls_top_at(stack, entry->sp))
		return;
	calls->string = *entry;
	calls->deepest = calls->string_depth = stack->depth;
}

void library_enter_offload(struct library_calls *calls, const struct hook_entry *entry)
{
	struct allocator_calls *allocator = calls->allocator;
	g_autofree char *details = g_steal_pointer(&calls->offload_details);
	bool is_nested = calls->offload_depth;

	/* An entry is reported twice after a signal. Of a runtime's own calls, only copies tell. */
	if (is_nested && entry->hook.action != TRACERD_OFFLOAD_COPY)
		return;
	allocations_catch_up(allocator);
	calls_enter(allocator->stack, (struct frame){entry->return_pc, entry->sp});

	const uint64_t fields[] = {
		entry->hook.action,
		allocations_stack(allocator, entry->pc),
		entry->hook.arguments[HOOK_SIZE] ? entry->arguments[HOOK_SIZE] : 0,
		entry->hook.arguments[HOOK_SUBJECT] ? entry->arguments[HOOK_SUBJECT] : 0,
		entry->hook.arguments[HOOK_SOURCE] ? entry->arguments[HOOK_SOURCE] : 0,
		is_nested};

	if (entry->ticks)
		allocations_time(allocator, entry->ticks);
	stream_event(allocator->recorder->stream, TRACERD_OFFLOAD_CALL, fields,
		     G_N_ELEMENTS(fields), details, details ? strlen(details) : 0);
	if (is_nested)
		return;
	calls->offload = *entry;
	calls->deepest = calls->offload_depth = allocator->stack->depth;
}

static void leave_offload(struct library_calls *calls, const struct hook_return *exit)
{
	const struct hook_entry *entry = &calls->offload;
	uint64_t result = exit && exit->sp == entry->sp ? exit->value : 0;

	/* What has not come by the out argument is a status, which is an int. */
	if (exit && !exit->value_is_stored)
		result = entry->hook.arguments[HOOK_OUT] ? 0 : (uint32_t)result;
	allocations_catch_up(calls->allocator);
	STREAM_EVENT(calls->allocator->recorder->stream, TRACERD_OFFLOAD_RETURN, result);
	calls->offload_depth = 0;
}

void library_leave(struct library_calls *calls, const struct hook_return *exit)
{
	unsigned depth = calls->allocator->stack->depth;

	if (calls->string_depth > depth) {
		if (exit && exit->sp == calls->string.sp)
			string_record_result(calls->allocator->recorder, &calls->string,
					     exit->value);
		calls->string_depth = 0;
	}
	if (calls->offload_depth > depth)
		leave_offload(calls, exit);
	calls->deepest = MAX(calls->string_depth, calls->offload_depth);
}
