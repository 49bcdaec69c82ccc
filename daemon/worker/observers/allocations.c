#include "daemon/worker/observers/allocations.h"

#include "common/cleanup.h"
#include "daemon/worker/observers/census.h"
#include "proto/census.h"

#define RECENT_STACK_BITS 10
#define MAX_DEFERRED 32
/* About 10 microseconds. */
#define COARSE_TICKS 32768

/* For a whole trace. Any thread may use it. */
struct allocations {
	bool brackets_calls; /* the trace has accesses, and must say which are an allocator's */
	GMutex lock;
	GHashTable *stack_ids; /* by the hash of their pcs */
};

static DEFINE_PART(struct allocations, allocations_of, tracer,
		   PART_FROM(struct allocations,
			     .brackets_calls = request_is_exact(owner->job->request),
			     .stack_ids = g_hash_table_new(NULL, NULL)),
		   NULL);

static void allocator_calls_free(struct allocator_calls *calls)
{
	g_free(calls->recent_stacks);
	g_free(calls->deferred);
	g_free(calls);
}

DEFINE_PART(struct allocator_calls, allocator_calls_of, thread,
	    PART_FROM(struct allocator_calls, .space = owner->space, .recorder = recorder_of(owner),
		      .stack = calls_of(owner), .census = census_filter(owner->tracer),
		      .allocations = owner->tracer->job->request->allocations
					     ? allocations_of(owner->tracer)
					     : NULL),
	    allocator_calls_free);

static uint64_t note_stack(struct allocator_calls *calls, uint64_t hash, uint64_t pc)
{
	struct allocations *allocations = calls->allocations;

	LOCK_UNTIL_RETURN(&allocations->lock);

	uint64_t id = GPOINTER_TO_SIZE(
		g_hash_table_lookup(allocations->stack_ids, GSIZE_TO_POINTER(hash)));

	if (!id) {
		uint64_t pcs[STACK_DEPTH];

		id = 1 + g_hash_table_size(allocations->stack_ids);
		g_hash_table_insert(allocations->stack_ids, GSIZE_TO_POINTER(hash),
				    GSIZE_TO_POINTER(id));
		writer_note(calls->recorder->writer, TRACERD_NOTE_STACK, id, pcs,
			    calls_stack(calls->stack, pc, pcs) * sizeof(*pcs));
	}
	return id;
}

uint64_t allocations_stack(struct allocator_calls *calls, uint64_t pc)
{
	uint64_t hash = calls_hash(calls->stack, pc);

	if (!calls->recent_stacks)
		calls->recent_stacks = g_new0(struct known_stack, 1 << RECENT_STACK_BITS);

	struct known_stack *recent = &calls->recent_stacks[hash >> (64 - RECENT_STACK_BITS)];

	if (recent->hash != hash || !recent->id)
		*recent = (struct known_stack){hash, note_stack(calls, hash, pc)};
	return recent->id;
}

void allocations_defer(struct allocator_calls *calls)
{
	/* Only then is there nothing between two events that they must keep their order with. */
	calls->defers = calls->allocations && !calls->allocations->brackets_calls &&
			!calls->recorder->first->next;
}

static void write_deferred(struct allocator_calls *calls)
{
	stream_events(calls->recorder->stream, calls->deferred, calls->deferred_count);
	calls->deferred_count = 0;
}

void allocations_catch_up(struct allocator_calls *calls)
{
	if (calls->defers)
		write_deferred(calls);
	calls->defers = false;
}

static inline void record(struct allocator_calls *calls, enum tracerd_kind kind, uint64_t address,
			  uint64_t second, uint64_t third, uint64_t fourth, uint64_t fifth)
{
	if (!calls->deferred)
		calls->deferred = g_new(struct timed_event, MAX_DEFERRED);
	calls->deferred[calls->deferred_count++] =
		(struct timed_event){calls->ticks, kind, {address, second, third, fourth, fifth}};
	if (!calls->defers || calls->deferred_count == MAX_DEFERRED)
		write_deferred(calls);
}

/* An entry that is reported twice, as after a signal, counts as a detail of itself. */
static struct allocator_call *place_for(struct allocator_calls *calls, union hook hook)
{
	struct allocator_call *open = calls->open;

	if (open[CALL_STANDARD].depth)
		return hook.arguments[HOOK_SIZE] && !hook.arguments[HOOK_RELEASED]
			       ? &open[CALL_INSIDE_NEW]
			       : NULL;
	if (hook.family < TRACERD_FAMILY_FIRST_POOL)
		return &open[CALL_STANDARD];
	return open[CALL_POOL].depth ? NULL : &open[CALL_POOL];
}

static void record_bracket(struct allocator_calls *calls, enum tracerd_kind kind)
{
	if (calls->allocations->brackets_calls && !calls->deepest)
		stream_event(calls->recorder->stream, kind, NULL, 0, NULL, 0);
}

static void open_call(struct allocator_calls *calls, struct allocator_call *call, union hook hook)
{
	record_bracket(calls, TRACERD_ALLOCATOR_ENTER);
	call->depth = calls->stack->depth;
	call->hook.word = hook.word;
	call->released = 0;
	calls->deepest = call->depth;
}

/* Each new time costs the writer and every reader, and a lone thread has nobody to race with. */
void allocations_time(struct allocator_calls *calls, uint64_t ticks)
{
	if (!calls->space->was_shared && ticks - calls->ticks < COARSE_TICKS)
		return;
	calls->ticks = ticks;
	if (!calls->defers)
		stream_advance(calls->recorder->stream, ticks);
}

static void forget_inner_block(struct allocator_calls *calls, uint64_t address)
{
	for (unsigned i = calls->inner_count; i--;)
		if (calls->inner[i].result == address)
			calls->inner[i] = calls->inner[--calls->inner_count];
}

/* A block from before the attach loses its name here, as its memory may become another's. */
static void record_release(struct allocator_calls *calls, const struct hook_entry *entry)
{
	uint64_t address = entry->arguments[HOOK_RELEASED];
	size_t bit = census_filter_bit(address);

	if (!address || !(calls->census[bit / 8] >> bit % 8 & 1))
		return;
	if (calls->defers)
		write_deferred(calls);
	stream_advance(calls->recorder->stream, entry->ticks);
	STREAM_EVENT(calls->recorder->stream, TRACERD_RELEASE, address);
}

void allocations_enter(struct allocator_calls *calls, const struct hook_entry *entry)
{
	union hook hook = entry->hook;
	struct allocator_call *call = calls->allocations ? place_for(calls, hook) : NULL;

	if (calls->census && hook.arguments[HOOK_RELEASED])
		record_release(calls, entry);
	if (!call) {
		if (hook.arguments[HOOK_RELEASED])
			forget_inner_block(calls, entry->arguments[HOOK_RELEASED]);
		return;
	}
	if (entry->ticks)
		allocations_time(calls, entry->ticks);
	calls_enter(calls->stack, (struct frame){entry->return_pc, entry->sp});
	open_call(calls, call, hook);
	call->sp = entry->sp;
	call->out = entry->arguments[HOOK_OUT];
	if (hook.arguments[HOOK_RELEASED])
		call->released = entry->arguments[HOOK_RELEASED];
	if (hook.kind == HOOK_DUPLICATOR)
		call->size = entry->arguments[HOOK_SIZE] + 1;
	else if (__builtin_mul_overflow(entry->arguments[HOOK_SIZE],
					hook.arguments[HOOK_COUNT] ? entry->arguments[HOOK_COUNT]
								   : 1,
					&call->size))
		call->size = UINT64_MAX;
	if (call->released || (hook.arguments[HOOK_SIZE] && hook.kind != HOOK_MEASURER))
		call->stack = allocations_stack(calls, entry->pc);
	if (call->released)
		record(calls, TRACERD_FREE, call->released, call->stack, hook.family, 0,
		       hook.arguments[HOOK_SIZE] != 0);
}

void allocations_found_inside(struct allocator_calls *calls, union hook hook)
{
	union hook unknown = {.family = hook.family, .kind = HOOK_ALLOCATOR};
	struct allocator_call *call = place_for(calls, unknown);

	if (call)
		open_call(calls, call, unknown);
}

static uint64_t result_of(const struct allocator_calls *calls, const struct allocator_call *call,
			  const struct hook_return *exit)
{
	if (!call->hook.arguments[HOOK_OUT] || exit->value_is_stored)
		return exit->value;
	return (uint32_t)exit->value ? 0 : space_word(calls->space, call->out);
}

static void record_block(struct allocator_calls *calls, const struct allocator_call *call)
{
	if (call->hook.kind == HOOK_MEASURER)
		record(calls, TRACERD_USABLE_SIZE, call->size, call->result, 0, 0, 0);
	else if (call->result)
		record(calls, TRACERD_ALLOCATE, call->result, call->size, call->stack,
		       call->hook.family, call->hook.flags);
	/* realloc(p, 0) frees, and any other that returns nothing has failed. */
	else if (call->released && call->size)
		record(calls, TRACERD_ALLOCATE, call->released, 0, call->stack, call->hook.family,
		       TRACERD_ALLOCATION_RESTORED);
}

static void close_call(struct allocator_calls *calls, enum call_level level,
		       const struct hook_return *exit)
{
	struct allocator_call *call = &calls->open[level];
	bool returned = exit && exit->sp == call->sp;

	call->depth = 0;
	if (returned && call->hook.arguments[HOOK_SIZE]) {
		call->result = result_of(calls, call, exit);
		if (level != CALL_INSIDE_NEW)
			record_block(calls, call);
		else if (call->result && calls->inner_count < MAX_INNER_BLOCKS)
			calls->inner[calls->inner_count++] = *call;
	}
	if (level != CALL_STANDARD)
		return;
	for (unsigned i = 0; !returned && i < calls->inner_count; i++) {
		/* It has been in use since it was allocated. */
		calls->inner[i].hook.flags &= ~TRACERD_ALLOCATION_UNWRITTEN;
		record_block(calls, &calls->inner[i]);
	}
	calls->inner_count = 0;
}

void allocations_leave(struct allocator_calls *calls, const struct hook_return *exit)
{
	calls->deepest = 0;
	for (enum call_level level = 0; level < CALL_LEVELS; level++) {
		if (calls->open[level].depth > calls->stack->depth)
			close_call(calls, level, exit);
		calls->deepest = MAX(calls->deepest, calls->open[level].depth);
	}
	record_bracket(calls, TRACERD_ALLOCATOR_LEAVE);
}
