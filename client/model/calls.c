#include "client/model/calls.h"

/* Deeper frames count as this one, so that recursion cannot grow the tree without end. */
#define DEEPEST 128
/* Return addresses further apart are on different stacks, as a signal handler's may be. */
#define LARGEST_STACK (UINT64_C(8) << 20)

struct frame {
	uint64_t slot; /* where its return address is */
	uint32_t node;
};

static guint node_hash(const void *key)
{
	const struct call_node *node = key;

	return node->parent * 2654435761U + node->call->index;
}

static gboolean node_equal(const void *a, const void *b)
{
	const struct call_node *first = a, *second = b;

	return first->parent == second->parent && first->call == second->call;
}

void calls_init(struct calls *calls)
{
	*calls = (struct calls){.nodes = g_ptr_array_new_with_free_func(g_free),
				.children = g_hash_table_new(node_hash, node_equal)};
	g_ptr_array_add(calls->nodes, g_new0(struct call_node, 1));
}

void calls_forget(struct calls *calls, uint32_t thread)
{
	g_clear_pointer(DENSE_AT(&calls->threads, GArray *, thread), g_array_unref);
}

void calls_clear(struct calls *calls)
{
	for (size_t i = 0; i < calls->threads.count; i++)
		calls_forget(calls, i);
	g_free(calls->threads.items);
	g_hash_table_unref(calls->children);
	g_ptr_array_unref(calls->nodes);
}

static uint32_t child_of(struct calls *calls, uint32_t parent,
			 const struct tracerd_instruction *call)
{
	struct call_node key = {calls->nodes->len, parent, call};
	struct call_node *node = g_hash_table_lookup(calls->children, &key);

	if (!node) {
		node = memory_zeroed(1, sizeof(*node), "call stacks");
		*node = key;
		g_ptr_array_add(calls->nodes, node);
		g_hash_table_add(calls->children, node);
	}
	return node->index;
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
		*frames = g_array_new(false, false, sizeof(struct frame));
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
