#include "daemon/target/allocations.h"

#include "daemon/target/tracer.h"

#define RECENT_STACK_BITS 10
#define MAX_DEFERRED 32
/* About 10 microseconds. */
#define COARSE_TICKS 32768

struct allocations *allocations_new(bool brackets_calls)
{
	struct allocations *allocations = g_new0(struct allocations, 1);

	allocations->brackets_calls = brackets_calls;
	allocations->stack_ids = g_hash_table_new(NULL, NULL);
	g_mutex_init(&allocations->lock);
	return allocations;
}

void allocations_free(struct allocations *allocations)
{
	if (!allocations)
		return;
	g_hash_table_unref(allocations->stack_ids);
	g_mutex_clear(&allocations->lock);
	g_free(allocations);
}

void allocator_calls_clear(struct allocator_calls *calls)
{
	g_clear_pointer(&calls->recent_stacks, g_free);
	g_clear_pointer(&calls->deferred, g_free);
}

static uint64_t note_stack(struct recorder *recorder, uint64_t hash, uint64_t pc)
{
	struct allocations *allocations = recorder->allocator.allocations;

	g_mutex_lock(&allocations->lock);

	uint64_t id = GPOINTER_TO_SIZE(
		g_hash_table_lookup(allocations->stack_ids, GSIZE_TO_POINTER(hash)));

	if (!id) {
		uint64_t pcs[STACK_DEPTH];

		id = 1 + g_hash_table_size(allocations->stack_ids);
		g_hash_table_insert(allocations->stack_ids, GSIZE_TO_POINTER(hash),
				    GSIZE_TO_POINTER(id));
		writer_note(recorder->writer, TRACERD_NOTE_STACK, id, pcs,
			    calls_stack(&recorder->calls, pc, pcs) * sizeof(*pcs));
	}
	g_mutex_unlock(&allocations->lock);
	return id;
}

uint64_t allocations_stack(struct recorder *recorder, uint64_t pc)
{
	struct allocator_calls *calls = &recorder->allocator;
	uint64_t hash = calls_hash(&recorder->calls, pc);

	if (!calls->recent_stacks)
		calls->recent_stacks = g_new0(struct known_stack, 1 << RECENT_STACK_BITS);

	struct known_stack *recent = &calls->recent_stacks[hash >> (64 - RECENT_STACK_BITS)];

	if (recent->hash != hash || !recent->id)
		*recent = (struct known_stack){hash, note_stack(recorder, hash, pc)};
	return recent->id;
}

void allocations_defer(struct recorder *recorder)
{
	struct allocator_calls *calls = &recorder->allocator;

	/* Only then is there nothing between two events that they must keep their order with. */
	calls->defers = calls->allocations && !calls->allocations->brackets_calls &&
			!recorder->windows->in_use;
}

static void write_deferred(struct recorder *recorder)
{
	stream_events(recorder->stream, recorder->allocator.deferred,
		      recorder->allocator.deferred_count);
	recorder->allocator.deferred_count = 0;
}

void allocations_catch_up(struct recorder *recorder)
{
	if (recorder->allocator.defers)
		write_deferred(recorder);
	recorder->allocator.defers = false;
}

static inline void record(struct recorder *recorder, enum tracerd_kind kind, uint64_t address,
			  uint64_t second, uint64_t third, uint64_t fourth, uint64_t fifth)
{
	struct allocator_calls *calls = &recorder->allocator;

	if (!calls->deferred)
		calls->deferred = g_new(struct timed_event, MAX_DEFERRED);
	calls->deferred[calls->deferred_count++] =
		(struct timed_event){calls->ticks, kind, {address, second, third, fourth, fifth}};
	if (!calls->defers || calls->deferred_count == MAX_DEFERRED)
		write_deferred(recorder);
}

/* An entry that is reported twice, as after a signal, counts as a detail of itself. */
static struct allocator_call *place_for(struct recorder *recorder, union hook hook)
{
	struct allocator_call *open = recorder->allocator.open;

	if (open[CALL_STANDARD].depth)
		return hook.arguments[HOOK_SIZE] && !hook.arguments[HOOK_RELEASED]
			       ? &open[CALL_INSIDE_NEW]
			       : NULL;
	if (hook.family < TRACERD_FAMILY_FIRST_POOL)
		return &open[CALL_STANDARD];
	return open[CALL_POOL].depth ? NULL : &open[CALL_POOL];
}

static void record_bracket(struct recorder *recorder, enum tracerd_kind kind)
{
	if (recorder->allocator.allocations->brackets_calls && !recorder->allocator.deepest)
		stream_event(recorder->stream, kind, NULL, 0, NULL, 0);
}

static void open_call(struct recorder *recorder, struct allocator_call *call, union hook hook)
{
	record_bracket(recorder, TRACERD_ALLOCATOR_ENTER);
	call->depth = calls_depth(&recorder->calls);
	call->hook.word = hook.word;
	call->released = 0;
	recorder->allocator.deepest = call->depth;
}

/* Each new time costs the writer and every reader, and a lone thread has nobody to race with. */
void allocations_time(struct recorder *recorder, uint64_t ticks)
{
	struct allocator_calls *calls = &recorder->allocator;

	if (!calls->space->was_shared && ticks - calls->ticks < COARSE_TICKS)
		return;
	calls->ticks = ticks;
	if (!calls->defers)
		stream_advance(recorder->stream, ticks);
}

static void forget_inner_block(struct allocator_calls *calls, uint64_t address)
{
	for (unsigned i = calls->inner_count; i--;)
		if (calls->inner[i].result == address)
			calls->inner[i] = calls->inner[--calls->inner_count];
}

void allocations_enter(struct recorder *recorder, const struct hook_entry *entry)
{
	union hook hook = entry->hook;
	struct allocator_call *call =
		recorder->allocator.allocations ? place_for(recorder, hook) : NULL;

	if (!call) {
		if (hook.arguments[HOOK_RELEASED])
			forget_inner_block(&recorder->allocator, entry->arguments[HOOK_RELEASED]);
		return;
	}
	if (entry->ticks)
		allocations_time(recorder, entry->ticks);
	calls_enter(&recorder->calls, (struct frame){entry->return_pc, entry->sp});
	open_call(recorder, call, hook);
	call->sp = entry->sp;
	call->out = entry->arguments[HOOK_OUT];
	if (hook.arguments[HOOK_RELEASED])
		call->released = entry->arguments[HOOK_RELEASED];
	if (__builtin_mul_overflow(entry->arguments[HOOK_SIZE],
				   hook.arguments[HOOK_COUNT] ? entry->arguments[HOOK_COUNT] : 1,
				   &call->size))
		call->size = UINT64_MAX;
	if (call->released || (hook.arguments[HOOK_SIZE] && !hook.measures))
		call->stack = allocations_stack(recorder, entry->pc);
	if (call->released)
		record(recorder, TRACERD_FREE, call->released, call->stack, hook.family, 0, 0);
}

void allocations_found_inside(struct recorder *recorder, union hook hook)
{
	union hook unknown = {.family = hook.family, .exists = true};
	struct allocator_call *call = place_for(recorder, unknown);

	if (call)
		open_call(recorder, call, unknown);
}

static uint64_t result_of(const struct recorder *recorder, const struct allocator_call *call,
			  const struct hook_return *exit)
{
	uint64_t stored = 0;

	if (!call->hook.arguments[HOOK_OUT] || exit->value_is_stored)
		return exit->value;
	if ((uint32_t)exit->value == 0)
		space_read(recorder->allocator.space, call->out, &stored, sizeof(stored));
	return stored;
}

static void record_block(struct recorder *recorder, const struct allocator_call *call)
{
	if (call->hook.measures)
		record(recorder, TRACERD_USABLE_SIZE, call->size, call->result, 0, 0, 0);
	else if (call->result)
		record(recorder, TRACERD_ALLOCATE, call->result, call->size, call->stack,
		       call->hook.family, call->hook.flags);
	/* realloc(p, 0) frees, and any other that returns nothing has failed. */
	else if (call->released && call->size)
		record(recorder, TRACERD_ALLOCATE, call->released, 0, call->stack,
		       call->hook.family, TRACERD_ALLOCATION_RESTORED);
}

static void close_call(struct recorder *recorder, enum call_level level,
		       const struct hook_return *exit)
{
	struct allocator_calls *calls = &recorder->allocator;
	struct allocator_call *call = &calls->open[level];
	bool returned = exit && exit->sp == call->sp;

	call->depth = 0;
	if (returned && call->hook.arguments[HOOK_SIZE]) {
		call->result = result_of(recorder, call, exit);
		if (level != CALL_INSIDE_NEW)
			record_block(recorder, call);
		else if (call->result && calls->inner_count < MAX_INNER_BLOCKS)
			calls->inner[calls->inner_count++] = *call;
	}
	if (level != CALL_STANDARD)
		return;
	for (unsigned i = 0; !returned && i < calls->inner_count; i++)
		record_block(recorder, &calls->inner[i]);
	calls->inner_count = 0;
}

void allocations_leave(struct recorder *recorder, const struct hook_return *exit)
{
	struct allocator_calls *calls = &recorder->allocator;

	calls->deepest = 0;
	for (enum call_level level = 0; level < CALL_LEVELS; level++) {
		if (calls->open[level].depth > calls_depth(&recorder->calls))
			close_call(recorder, level, exit);
		calls->deepest = MAX(calls->deepest, calls->open[level].depth);
	}
	record_bracket(recorder, TRACERD_ALLOCATOR_LEAVE);
}
