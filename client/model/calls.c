#include "client/model/calls.h"

/* Deeper frames count as this one, so that recursion cannot grow the tree without end. */
#define DEEPEST 128
/* Return addresses further apart are on different stacks, as a signal handler's may be. */
#define LARGEST_STACK (UINT64_C(8) << 20)

struct frame {
	uint64_t slot; /* where its return address is */
	uint32_t node;
};

void calls_forget(struct calls *calls, uint32_t thread)
{
	GArray *frames = *DENSE_AT(&calls->threads, GArray *, thread);

	if (frames)
		frames->len = 0;
}

static uint32_t child_of(struct calls *calls, uint32_t parent,
			 const struct tracerd_instruction *call)
{
	struct call_node node = {parent, call, calls->nodes.count + 1};

	return TABLE_ROW(&calls->nodes, &node, index)->index;
}

static uint32_t top_node(const GArray *frames)
{
	return frames->len ? g_array_index(frames, struct frame, frames->len - 1).node : 0;
}

/* By address, not one for one: longjmp() and exceptions leave frames without a return. */
static void unwind_to(GArray *frames, uint64_t slot)
{
	guint kept = frames->len;

	while (kept && slot - g_array_index(frames, struct frame, kept - 1).slot < LARGEST_STACK)
		kept--;
	g_array_set_size(frames, kept);
}

uint32_t calls_follow(struct calls *calls, uint32_t thread, const struct tracerd_record *access,
		      const struct tracerd_instruction *caller)
{
	GArray **frames = DENSE_AT(&calls->threads, GArray *, thread);
	enum tracerd_branch branch = access->instruction->branch;

	if (!*frames)
		*frames = SCOPE_ARRAY(struct frame);
	if (branch == TRACERD_BRANCH_RETURN) {
		unwind_to(*frames, access->address - 1);

		uint32_t node = top_node(*frames);

		unwind_to(*frames, access->address);
		return node;
	}
	if (access->kind != TRACERD_WRITE ||
	    (branch != TRACERD_BRANCH_CALL && branch != TRACERD_BRANCH_INDIRECT_CALL))
		return top_node(*frames);
	unwind_to(*frames, access->address);

	uint32_t node = top_node(*frames);
	struct frame frame = {access->address,
			      (*frames)->len < DEEPEST ? child_of(calls, node, caller) : node};

	g_array_append_val(*frames, frame);
	return node;
}
