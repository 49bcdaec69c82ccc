#include "proto/read/merge.h"

#include <stdlib.h>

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

static void drop_first(struct merge *merge, struct lane *lane)
{
	struct waiting_chunk *waiting = lane->first;

	lane->first = waiting->next;
	merge->waiting_bytes -= waiting->chunk.header.size;
	input_release(merge->input, &waiting->chunk);
	context_release(merge->input->context, waiting, sizeof(*waiting));
}

void merge_clear(struct merge *merge)
{
	for (size_t i = 0; i < merge->lanes.count; i++) {
		cursor_close(merge->lanes.items[i].cursor);
		while (merge->lanes.items[i].first)
			drop_first(merge, &merge->lanes.items[i]);
	}
	cursor_close(merge->spent);
	free(merge->lanes.items);
	free(merge->heap.items);
}

static bool make_lane_active(struct merge *merge, const struct chunk_header *header)
{
	struct context *context = merge->input->context;

	while (merge->lanes.count <= header->thread)
		if (!ARRAY_ADD(context, merge->lanes, (struct lane){0}))
			return false;

	const struct lane *lane = &merge->lanes.items[header->thread];

	if (lane->first || lane->cursor)
		return true;
	if (!ARRAY_ADD(context, merge->heap, (struct turn){header->first_time, header->thread}))
		return false;
	sift_up(merge->heap.items, merge->heap.count - 1);
	return true;
}

bool merge_add(struct merge *merge, struct chunk *chunk, bool layout_only)
{
	struct waiting_chunk *waiting = context_allocate(merge->input->context, sizeof(*waiting));

	if (!waiting || !input_put_aside(merge->input, chunk) ||
	    !make_lane_active(merge, &chunk->header)) {
		context_release(merge->input->context, waiting, sizeof(*waiting));
		input_release(merge->input, chunk);
		return false;
	}

	struct lane *lane = &merge->lanes.items[chunk->header.thread];

	*waiting = (struct waiting_chunk){.chunk = *chunk, .layout_only = layout_only};
	if (lane->first)
		lane->last->next = waiting;
	else
		lane->first = waiting;
	lane->last = waiting;
	merge->waiting_bytes += chunk->header.size;
	return true;
}

static bool open_first(struct merge *merge, struct lane *lane)
{
	if (input_fetch(merge->input, &lane->first->chunk))
		lane->cursor = cursor_open(merge->definitions, &lane->first->chunk,
					   lane->first->layout_only);
	drop_first(merge, lane);
	return lane->cursor;
}

bool merge_fill(struct merge *merge, struct batch *batch)
{
	struct turn turn = merge->heap.items[0];
	struct lane *lane = &merge->lanes.items[turn.thread];

	cursor_close(merge->spent);
	merge->spent = NULL;
	if ((!lane->cursor && !open_first(merge, lane)) || !cursor_fill(lane->cursor, batch))
		return false;

	if (!lane->cursor->is_done) {
		turn.time = lane->cursor->time;
	} else {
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
