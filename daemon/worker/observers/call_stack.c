#include "daemon/worker/observers/call_stack.h"

#include "daemon/worker/observers/observers.h"

/* Calls that never return, or a target that forges them, must not use up the worker's memory. */
#define MAX_FRAMES (1U << 20)
#define FIRST_FRAMES 64U
/* A stack pointer farther than this below a frame is on another stack. */
#define LARGEST_FRAME (UINT64_C(8) << 20)
/* How many frames a return or a jump may be found to skip by its pc alone. */
#define SEARCH_DEPTH 64
/* A return that is used as a jump lands this near its own frame's return address. */
#define NEAR_BYTES 1024
#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)

static void calls_free(struct calls *calls)
{
	suspended_free(calls->suspended);
	g_free(calls->frames);
	g_free(calls->hashes);
	g_free(calls);
}

DEFINE_PART(struct calls, calls_of, thread, g_new0(struct calls, 1), calls_free);

static G_GNUC_NO_INLINE bool grow(struct calls *calls)
{
	if (calls->capacity == MAX_FRAMES)
		return false;
	calls->capacity = MAX(2 * calls->capacity, FIRST_FRAMES);
	calls->frames = g_renew(struct frame, calls->frames, calls->capacity);
	calls->hashes = g_renew(uint64_t, calls->hashes, calls->capacity);
	return true;
}

void calls_push(struct calls *calls, struct frame frame)
{
	if (calls->depth == calls->capacity && !grow(calls))
		return;
	calls->hashed = MIN(calls->hashed, calls->depth);
	calls->frames[calls->depth++] = frame;
	calls->known_sp = 0;
}

void calls_enter(struct calls *calls, struct frame frame)
{
	if (!calls_top_at(calls, frame.sp))
		calls_push(calls, frame);
}

static void cut_to(struct calls *calls, unsigned depth)
{
	calls->depth = depth;
	calls->known_sp = 0;
	if (depth < calls->function_depth)
		calls->function_depth = 0;
}

static void suspend(struct calls *calls)
{
	suspended_add(&calls->suspended, calls->frames, calls->depth, calls->function_depth);
}

/*
 * longjmp and exceptions leave frames without returning from them. Those that reach over to another
 * stack are a coroutine's, and may be come back to.
 */
static void leave_to(struct calls *calls, unsigned depth)
{
	for (unsigned i = depth + 1; i < calls->depth; i++) {
		if (frames_are_apart(&calls->frames[i - 1], &calls->frames[i])) {
			suspend(calls);
			break;
		}
	}
	cut_to(calls, depth);
}

/* pc is 0 if any will do. */
static bool switch_stacks(struct calls *calls, uint64_t pc, uint64_t sp)
{
	g_autofree struct resumed *resumed =
		suspended_take(calls->suspended, pc, sp - sizeof(uint64_t));

	if (!resumed)
		return false;
	suspend(calls);
	cut_to(calls, 0);
	for (unsigned i = 0; i < resumed->depth; i++)
		calls_push(calls, resumed->frames[i]);
	calls->function_depth =
		resumed->function_depth <= calls->depth ? resumed->function_depth : 0;
	return true;
}

/* Go moves a stack that has grown too small, from another, and resumes it where it asked. */
static bool follow_move(struct calls *calls, uint64_t pc, uint64_t sp)
{
	unsigned top = calls->depth;

	for (unsigned depth = top; depth-- > 1 && top - depth <= SEARCH_DEPTH;) {
		const struct frame *caller = &calls->frames[depth - 1];
		uint64_t moved_by = sp - (caller->sp + sizeof(uint64_t));

		if (caller->return_pc != pc || !frames_are_apart(caller, caller + 1))
			continue;
		cut_to(calls, depth - 1);
		for (unsigned i = 0; i < calls->depth; i++)
			calls->frames[i].sp += moved_by;
		return true;
	}
	return false;
}

/* The frame whose return address lies nearest above this slot, or at it; else the depth. */
static unsigned nearest_frame(const struct calls *calls, uint64_t slot)
{
	uint64_t least = LARGEST_FRAME;
	unsigned nearest = calls->depth;

	/* A handler's stack may lie above its thread's, so the first one above need not be it. */
	for (unsigned i = calls->depth; i-- > 0 && least;) {
		if (calls->frames[i].sp - slot < least) {
			least = calls->frames[i].sp - slot;
			nearest = i;
		} else if (nearest < calls->depth && nearest - i > SEARCH_DEPTH) {
			break;
		}
	}
	return nearest;
}

/* The branch is neither a plain return nor a plain jump within a frame. */
static G_GNUC_NO_INLINE void go_elsewhere(struct calls *calls, uint64_t pc, uint64_t sp,
					  bool is_return)
{
	uint64_t slot = sp - sizeof(uint64_t);
	unsigned nearest = nearest_frame(calls, slot);
	uint64_t distance = nearest < calls->depth ? calls->frames[nearest].sp - slot : UINT64_MAX;

	if (!distance) {
		leave_to(calls, nearest);
	} else if (switch_stacks(calls, 0, sp) || follow_move(calls, pc, sp)) {
		return;
	} else if (distance == UINT64_MAX || (is_return && distance > NEAR_BYTES)) {
		/* A new coroutine, whose stack may be an array in one of these frames. */
		suspend(calls);
		cut_to(calls, 0);
	} else {
		leave_to(calls, nearest + 1);
		calls->known_sp = sp;
	}
}

void calls_return(struct calls *calls, uint64_t pc, uint64_t sp)
{
	const struct frame *top = calls->depth ? &calls->frames[calls->depth - 1] : NULL;

	/* It may release its arguments too. */
	if (G_LIKELY(top &&
		     sp - (top->sp + sizeof(uint64_t)) <= (top->return_pc == pc ? UINT8_MAX : 0)))
		cut_to(calls, calls->depth - 1);
	else
		go_elsewhere(calls, pc, sp, true);
}

void calls_jump(struct calls *calls, uint64_t pc, uint64_t sp)
{
	bool is_near = calls->depth && calls->frames[calls->depth - 1].sp - sp <= LARGE_FRAME;

	if (!is_near && sp != calls->known_sp)
		go_elsewhere(calls, pc, sp, false);
	else if (G_UNLIKELY(calls->suspended))
		switch_stacks(calls, pc, sp);
}

void calls_overwrite(struct calls *calls, uint64_t sp)
{
	unsigned top = calls->depth;

	for (unsigned depth = top;
	     depth-- > 0 && top - depth <= SEARCH_DEPTH && calls->frames[depth].sp <= sp;)
		if (calls->frames[depth].sp == sp)
			cut_to(calls, depth);
}

size_t calls_stack(const struct calls *calls, uint64_t pc, uint64_t pcs[STACK_DEPTH])
{
	size_t count = 0;

	pcs[count++] = pc;
	for (unsigned depth = calls->depth; depth && count < STACK_DEPTH; depth--)
		pcs[count++] = calls->frames[depth - 1].return_pc;
	return count;
}

static uint64_t hash_more(uint64_t hash, uint64_t pc)
{
	unsigned __int128 product = (unsigned __int128)~pc * HASH_FACTOR;

	return hash * HASH_FACTOR + ((uint64_t)product ^ (uint64_t)(product >> 64));
}

/* The hash is a polynomial, so the share of the frames that are cut off can be taken out. */
uint64_t calls_hash(struct calls *calls, uint64_t pc)
{
	unsigned depth = calls->depth;
	uint64_t weight = 1;

	for (; calls->hashed < depth; calls->hashed++)
		calls->hashes[calls->hashed] =
			hash_more(calls->hashed ? calls->hashes[calls->hashed - 1] : 0,
				  calls->frames[calls->hashed].return_pc);

	uint64_t hash = hash_more(depth ? calls->hashes[depth - 1] : 0, pc);

	if (depth < STACK_DEPTH)
		return hash;
#pragma GCC unroll 64
	for (unsigned i = 0; i < STACK_DEPTH; i++)
		weight *= HASH_FACTOR;
	return hash - calls->hashes[depth - STACK_DEPTH] * weight;
}

/* To the call stack, a handler is a function that was called from the sigreturn trampoline. */
static void note_handler(const struct notice *n)
{
	uint64_t sp = SP_OF(n->thread->regs);

	if (n->has_handler)
		calls_push(calls_of(n->thread),
			   (struct frame){space_word(n->thread->space, sp), sp});
}

const struct observer call_stack_observer = {.is_wanted = request_follows_calls,
					     .on[ON_DELIVERY] = note_handler};
