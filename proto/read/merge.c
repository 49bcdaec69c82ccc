#include "proto/read/merge.h"

/* Of two at one time the older thread goes first, and so a parent before its child. */
static bool is_before(struct turn a, struct turn b)
{
	return a.time < b.time || (a.time == b.time && a.thread < b.thread);
}

static void sift_up(struct turn *heap, size_t at)
{
	struct turn turn = heap[at];

	for (; at && is_before(turn, heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = turn;
}

static void replace_top(struct turn *heap, size_t count, struct turn turn)
{
	size_t at = 0;

	for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
		child += child + 1 < count && is_before(heap[child + 1], heap[child]);
		if (!is_before(heap[child], turn))
			break;
		heap[at] = heap[child];
	}
	heap[at] = turn;
}

void merge_add(struct merge *merge, struct chunk *chunk, bool layout_only)
{
	struct context *context = merge->input->context;
	struct waiting_chunk *waiting = context_allocate(context, sizeof(*waiting));
	const struct chunk_header *header = &chunk->header;

	input_put_aside(merge->input, chunk);
	*waiting = (struct waiting_chunk){.chunk = *chunk, .layout_only = layout_only};
	while (merge->lanes.count <= header->thread)
		ARRAY_ADD(context, merge->lanes, (struct lane){0});

	struct lane *lane = &merge->lanes.items[header->thread];
	if (!lane->first && !lane->cursor) {
		ARRAY_ADD(context, merge->heap, (struct turn){header->first_time, header->thread});
		sift_up(merge->heap.items, merge->heap.count - 1);
	}
	*(lane->first ? &lane->last->next : &lane->first) = waiting;
	lane->last = waiting;
	merge->waiting_bytes += header->size;
}

void merge_open(struct merge *merge)
{
	struct lane *lane = merge_top(merge);
	struct waiting_chunk *waiting = lane->first;

	lane->first = waiting->next;
	merge->waiting_bytes -= waiting->chunk.header.size;
	context_release(merge->input->context, merge->spent);
	merge->spent = NULL;
	input_fetch(merge->input, &waiting->chunk);
	lane->cursor = cursor_open(merge->definitions, &waiting->chunk, waiting->layout_only);
	context_release(merge->input->context, waiting->chunk.payload);
	context_release(merge->input->context, waiting);
}

bool merge_fill(struct merge *merge, struct batch *batch)
{
	struct turn turn = merge->heap.items[0];
	struct lane *lane = merge_top(merge);

	if (!cursor_fill(lane->cursor, batch))
		return false;

	if (!lane->cursor->is_done) {
		turn.time = lane->cursor->time;
	} else {
		context_release(merge->input->context, merge->spent);
		merge->spent = lane->cursor;
		lane->cursor = NULL;
		if (lane->first)
			turn.time = lane->first->chunk.header.first_time;
		else
			turn = merge->heap.items[--merge->heap.count];
	}
	replace_top(merge->heap.items, merge->heap.count, turn);
	return true;
}
