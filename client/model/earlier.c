#include "client/model/earlier.h"

static void earlier_clear(struct earlier_heap *heap)
{
	g_clear_pointer(&heap->gone, snapshot_free);
}

static uint64_t end_of_block(const struct census_block *block)
{
	return block->start + block->size;
}

void earlier_load(struct earlier_heap *heap, const struct tracerd_reader *reader, uint64_t id)
{
	size_t size = 0, count = 0;
	const char *text = tracerd_reader_note(reader, TRACERD_NOTE_BLOCK_NAMES, id, NULL);
	const struct census_block *blocks =
		tracerd_reader_note(reader, TRACERD_NOTE_BLOCKS, id, &size);
	json_t *note = OWNED(json_loads(text ?: "", 0, NULL), json_decref);

	/* Only a damaged trace has them out of order. */
	while (blocks && count < size / sizeof(*blocks) &&
	       end_of_block(&blocks[count]) > blocks[count].start &&
	       (!count || blocks[count].start >= end_of_block(&blocks[count - 1])))
		count++;
	earlier_clear(heap);
	*heap = (struct earlier_heap){blocks, count, json_at(note, "names"),
				      .sees_frees = json_is_true(json_at(note, "frees")),
				      .is_renewed = json_is_true(json_at(note, "renewed"))};
	OWNED(heap, earlier_clear);
}

void earlier_inherit(struct earlier_heap *child, struct earlier_heap *parent)
{
	earlier_clear(child);
	*child = *parent;
	child->gone = snapshot_copy(parent->gone);
	OWNED(child, earlier_clear);
}

/* The position of the first that ends above this address. */
static size_t first_above(const struct earlier_heap *heap, uint64_t address)
{
	size_t low = 0, high = heap->count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (end_of_block(&heap->blocks[middle]) > address)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static bool is_gone(const struct earlier_heap *heap, size_t position)
{
	struct snapshot_entry entry = snapshot_near(heap->gone, position).below;

	return entry.value && entry.key == position;
}

static void end_block(struct earlier_heap *heap, size_t position)
{
	if (!is_gone(heap, position))
		snapshot_put(&heap->gone, position, "", 0);
}

const struct census_block *earlier_at(const struct earlier_heap *heap, uint64_t address,
				      uint64_t *start, uint64_t *end)
{
	size_t position = first_above(heap, address);
	const struct census_block *block = heap->count ? &heap->blocks[position] : NULL;

	if (!block)
		return NULL;
	if (position < heap->count && block->start <= address) {
		*start = MAX(*start, block->start);
		*end = MIN(*end, end_of_block(block));
		return is_gone(heap, position) ? NULL : block;
	}
	if (position)
		*start = MAX(*start, end_of_block(&heap->blocks[position - 1]));
	if (position < heap->count)
		*end = MIN(*end, block->start);
	return NULL;
}

void earlier_unmap(struct earlier_heap *heap, uint64_t *start, uint64_t *end)
{
	for (size_t i = first_above(heap, *start); i < heap->count && heap->blocks[i].start < *end;
	     i++) {
		end_block(heap, i);
		*start = MIN(*start, heap->blocks[i].start);
		*end = MAX(*end, end_of_block(&heap->blocks[i]));
	}
}

uint64_t earlier_release(struct earlier_heap *heap, uint64_t address)
{
	size_t i = first_above(heap, address);

	if (i == heap->count || heap->blocks[i].start != address || is_gone(heap, i))
		return address;
	do
		end_block(heap, i++);
	while (i < heap->count && heap->blocks[i].continues);
	return end_of_block(&heap->blocks[i - 1]);
}
