#include "daemon/target/calls.h"

/* Calls that never return, or a target that forges them, must not use up the worker's memory. */
#define MAX_FRAMES (1U << 20)
/* A callee's frame that is farther than this from its caller's may be on another stack. */
#define LARGE_FRAME 16384
/* How many frames a return or a jump may be found to skip by its pc alone. */
#define SEARCH_DEPTH 64

static struct frame *frame_at(const struct calls *calls, unsigned depth)
{
	return &g_array_index(calls->frames, struct frame, depth);
}

void calls_clear(struct calls *calls)
{
	g_clear_pointer(&calls->frames, g_array_unref);
}

void calls_push(struct calls *calls, struct frame frame)
{
	if (!calls->frames)
		calls->frames = g_array_new(false, false, sizeof(struct frame));
	if (calls->frames->len < MAX_FRAMES)
		g_array_append_val(calls->frames, frame);
}

void calls_enter(struct calls *calls, struct frame frame)
{
	unsigned depth = calls_depth(calls);

	if (!depth || frame_at(calls, depth - 1)->sp != frame.sp)
		calls_push(calls, frame);
}

/* Go moves a stack that has grown too small, and then resumes it where it called for more. */
static void resume_at(struct calls *calls, unsigned depth, uint64_t sp)
{
	uint64_t moved_by = sp - (frame_at(calls, depth)->sp + sizeof(uint64_t));

	calls->frames->len = depth;
	/* A return may release its arguments too. */
	if (moved_by <= UINT8_MAX)
		return;
	for (unsigned i = 0; i < depth; i++)
		frame_at(calls, i)->sp += moved_by;
}

/* longjmp and exceptions leave frames without returning from them. */
static void unwind_to(struct calls *calls, uint64_t sp)
{
	while (calls_depth(calls) && frame_at(calls, calls->frames->len - 1)->sp < sp)
		calls->frames->len--;
}

void calls_return(struct calls *calls, uint64_t pc, uint64_t sp)
{
	unsigned top = calls_depth(calls);

	for (unsigned depth = top; depth-- > 0 && top - depth <= SEARCH_DEPTH;) {
		if (frame_at(calls, depth)->return_pc == pc) {
			resume_at(calls, depth, sp);
			return;
		}
	}
	unwind_to(calls, sp);
}

void calls_jump(struct calls *calls, uint64_t pc, uint64_t sp)
{
	unsigned top = calls_depth(calls);

	/* A jump stands for a return only where the callee went over to another stack. */
	for (unsigned depth = top; depth-- > 1 && top - depth <= SEARCH_DEPTH;) {
		const struct frame *caller = frame_at(calls, depth - 1);

		if (caller->return_pc == pc &&
		    caller->sp - frame_at(calls, depth)->sp > LARGE_FRAME) {
			resume_at(calls, depth - 1, sp);
			return;
		}
	}
	unwind_to(calls, sp);
}
