/*
 * Turns the entries to allocators' functions, and their returns, into events. A block is given up
 * at the entry and is owned from the return, so that its lives never overlap between threads.
 */
#pragma once

#include "daemon/worker/observers/call_stack.h"
#include "daemon/worker/record/recorder.h"
#include "proto/hook.h"

#define MAX_INNER_BLOCKS 8

struct allocator_call {
	unsigned depth; /* of its frame; 0 if there is no such call */
	uint64_t sp;
	union hook hook;
	uint64_t size, released, out, stack;
	uint64_t result;
};

/* Other calls inside these are details of the allocator. */
enum call_level {
	CALL_INSIDE_NEW, /* it counts only if the outer call throws */
	CALL_STANDARD,
	CALL_POOL, /* it may get its own memory by standard calls */
	CALL_LEVELS,
};

struct known_stack {
	uint64_t hash, id;
};

/* Of one thread. It has the same callers as the thread's recorder. */
struct allocator_calls {
	struct allocations *allocations; /* NULL unless they are recorded */
	const uint8_t *census;		 /* see census_filter() */
	const struct space *space;
	struct recorder *recorder;
	struct calls *stack;
	uint64_t ticks;	  /* of the latest event */
	unsigned deepest; /* of the calls below, or 0 */
	struct allocator_call open[CALL_LEVELS];
	/* Made inside the standard call and still live: an exception, the unwinder's tables. */
	struct allocator_call inner[MAX_INNER_BLOCKS];
	unsigned inner_count;
	struct known_stack *recent_stacks;
	bool defers;
	unsigned deferred_count;
	struct timed_event *deferred;
};

/* As the marks of these names give them. */
struct hook_entry {
	union hook hook;
	uint64_t pc, sp, return_pc;
	uint64_t arguments[HOOK_ROLES];
	uint64_t ticks; /* or 0 */
};

struct hook_return {
	uint64_t sp, value;
	bool value_is_stored; /* it is what HOOK_OUT points to, and not rax */
};

struct allocator_calls *allocator_calls_of(const struct thread *owner);

/* Between these two, events may wait and reach the stream together. Only marks may be applied. */
void allocations_defer(struct allocator_calls *calls);
void allocations_catch_up(struct allocator_calls *calls);

/* The time of a call's entry or return. */
void allocations_time(struct allocator_calls *calls, uint64_t ticks);
void allocations_enter(struct allocator_calls *calls, const struct hook_entry *entry);
/* The call stack has become shorter than `deepest`: by this return, or by a jump if it is NULL. */
void allocations_leave(struct allocator_calls *calls, const struct hook_return *exit);
/* The thread was found inside a call of this kind, whose frame is now on top. */
void allocations_found_inside(struct allocator_calls *calls, union hook hook);

/* The id of the thread's call stack with this pc on top. Equal stacks are noted once. */
uint64_t allocations_stack(struct allocator_calls *calls, uint64_t pc);
