#include "daemon/worker/observers/call_stack.h"

#include "daemon/worker/observers/observers.h"

/* Calls that never return, or a target that forges them, must not use up the worker's memory. */
#define MAX_FRAMES (1U << 20)
#define FIRST_FRAMES 64U
/* A callee's frame that is farther than this from its caller's may be on another stack. */
#define LARGE_FRAME 16384
/* How many frames a return or a jump may be found to skip by its pc alone. */
#define SEARCH_DEPTH 64
#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)

static void calls_free(struct calls *calls)
{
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
}

void calls_enter(struct calls *calls, struct frame frame)
{
	if (!calls_top_at(calls, frame.sp))
		calls_push(calls, frame);
}

/* Go moves a stack that has grown too small, and then resumes it where it called for more. */
static void resume_at(struct calls *calls, unsigned depth, uint64_t sp)
{
	uint64_t moved_by = sp - (calls->frames[depth].sp + sizeof(uint64_t));

	calls->depth = depth;
	/* A return may release its arguments too. */
	if (moved_by <= UINT8_MAX)
		return;
	for (unsigned i = 0; i < depth; i++)
		calls->frames[i].sp += moved_by;
}

/* longjmp and exceptions leave frames without returning from them. */
static void unwind_to(struct calls *calls, uint64_t sp)
{
	while (calls->depth && calls->frames[calls->depth - 1].sp < sp)
		calls->depth--;
}

void calls_return(struct calls *calls, uint64_t pc, uint64_t sp)
{
	unsigned top = calls->depth;

	for (unsigned depth = top; depth-- > 0 && top - depth <= SEARCH_DEPTH;) {
		if (calls->frames[depth].return_pc == pc) {
			resume_at(calls, depth, sp);
			return;
		}
	}
	unwind_to(calls, sp);
}

void calls_jump(struct calls *calls, uint64_t pc, uint64_t sp)
{
	unsigned top = calls->depth;

	/* A jump stands for a return only where the callee went over to another stack. */
	for (unsigned depth = top; depth-- > 1 && top - depth <= SEARCH_DEPTH;) {
		const struct frame *caller = &calls->frames[depth - 1];

		if (caller->return_pc == pc && caller->sp - calls->frames[depth].sp > LARGE_FRAME) {
			resume_at(calls, depth - 1, sp);
			return;
		}
	}
	unwind_to(calls, sp);
}

void calls_overwrite(struct calls *calls, uint64_t sp)
{
	unsigned top = calls->depth;

	for (unsigned depth = top;
	     depth-- > 0 && top - depth <= SEARCH_DEPTH && calls->frames[depth].sp <= sp;)
		if (calls->frames[depth].sp == sp)
			calls->depth = depth;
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
