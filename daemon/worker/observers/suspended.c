#include "daemon/worker/observers/suspended.h"

#include <glib.h>
#include <string.h>

/* A switch by longjmp goes on a few frames further out than where it left. */
#define INNER_ENTRANCES 4
#define MOST_ENTRANCES 8
#define MOST_BYTES (64 << 20)

struct stack {
	GList in_order;
	struct resumed *whole;
	unsigned entrances[MOST_ENTRANCES], entrance_count; /* its frames that are in by_slot */
};

struct suspended {
	GHashTable *by_slot;
	GQueue in_order; /* oldest first */
	size_t bytes;
};

static size_t bytes_of(const struct stack *stack)
{
	return sizeof(*stack) + stack->whole->depth * sizeof(struct frame);
}

static void *entrance_key(const struct stack *stack, unsigned entrance)
{
	return GSIZE_TO_POINTER(stack->whole->frames[stack->entrances[entrance]].sp);
}

static struct resumed *remove_stack(struct suspended *suspended, struct stack *stack)
{
	struct resumed *whole = stack->whole;

	for (unsigned i = 0; i < stack->entrance_count; i++)
		if (g_hash_table_lookup(suspended->by_slot, entrance_key(stack, i)) == stack)
			g_hash_table_remove(suspended->by_slot, entrance_key(stack, i));
	suspended->bytes -= bytes_of(stack);
	g_queue_unlink(&suspended->in_order, &stack->in_order);
	g_free(stack);
	return whole;
}

void suspended_add(struct suspended **suspended, const struct frame *frames, unsigned depth,
		   unsigned function_depth)
{
	if (!depth)
		return;
	if (!*suspended) {
		*suspended = g_new0(struct suspended, 1);
		(*suspended)->by_slot = g_hash_table_new(NULL, NULL);
	}

	struct suspended *all = *suspended;
	struct stack *stack = g_new0(struct stack, 1);

	stack->in_order.data = stack;
	stack->whole = g_malloc(sizeof(struct resumed) + depth * sizeof(*frames));
	*stack->whole = (struct resumed){depth, function_depth};
	memcpy(stack->whole->frames, frames, depth * sizeof(*frames));
	/* Go leaves a goroutine by way of a scheduler, whose calls are on a stack of its own. */
	for (unsigned i = depth; i-- > 0 && stack->entrance_count < MOST_ENTRANCES;)
		if (depth - i <= INNER_ENTRANCES || frames_are_apart(&frames[i], &frames[i + 1]))
			stack->entrances[stack->entrance_count++] = i;
	for (unsigned i = 0; i < stack->entrance_count; i++)
		g_hash_table_insert(all->by_slot, entrance_key(stack, i), stack);
	g_queue_push_tail_link(&all->in_order, &stack->in_order);
	all->bytes += bytes_of(stack);
	while (all->bytes > MOST_BYTES)
		g_free(remove_stack(all, all->in_order.head->data));
}

struct resumed *suspended_take(struct suspended *suspended, uint64_t pc, uint64_t slot)
{
	struct stack *stack =
		suspended ? g_hash_table_lookup(suspended->by_slot, GSIZE_TO_POINTER(slot)) : NULL;

	for (unsigned i = 0; stack && i < stack->entrance_count; i++) {
		unsigned depth = stack->entrances[i];
		const struct frame *frame = &stack->whole->frames[depth];

		if (frame->sp != slot || (pc && frame->return_pc != pc))
			continue;

		struct resumed *resumed = remove_stack(suspended, stack);

		resumed->depth = depth;
		return resumed;
	}
	return NULL;
}

void suspended_free(struct suspended *suspended)
{
	if (!suspended)
		return;
	for (const GList *link; (link = g_queue_peek_head_link(&suspended->in_order));)
		g_free(remove_stack(suspended, link->data));
	g_hash_table_unref(suspended->by_slot);
	g_free(suspended);
}
