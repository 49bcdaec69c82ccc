#include "client/model/heap/heap.h"

#include "client/common/ranges.h"

/* Fewer blocks than this stay in the CPU's cache. */
#define MANY_BLOCKS 4096
#define MOST_PREFETCHED 256
/* As glibc lays out its chunks. An access to these bytes is about the block beside them. */
#define HEADER_BYTES 8
#define ALIGNMENT 16

struct heap *heap_new(uint32_t space, struct sites *sites)
{
	struct heap *heap = SCOPE_NEW(struct heap, 1);

	heap->space = space;
	heap->sites = sites;
	for (enum layer layer = 0; layer < LAYERS; layer++)
		blocks_init(OWNED(&heap->layers[layer], blocks_clear));
	heap->layers[LAYER_STANDARD].lost = sites_count_out;
	heap->layers[LAYER_STANDARD].context = sites;
	return heap;
}

struct heap *heap_fork(struct heap *parent)
{
	struct heap *child = heap_new(parent->space, parent->sites);

	for (enum layer layer = 0; layer < LAYERS; layer++)
		blocks_copy(&child->layers[layer], &parent->layers[layer]);
	/* Another thread's call may have been under way. */
	child->is_complete = parent->is_complete && parent->threads == 1;
	return child;
}

struct heap_call call_by(const struct tracerd_batch *batch, uint64_t stack)
{
	/* A forged trace may have a thread 0. */
	return (struct heap_call){stack, batch->time, batch->thread, MAX(batch->tid, 1)};
}

static struct heap_block *on_failed_realloc(struct heap *heap, enum layer layer, uint64_t address)
{
	struct heap_block *block = blocks_starting_at(&heap->layers[layer], address);

	if (!block || block_is_live(block))
		return NULL;
	blocks_restore(&heap->layers[layer], block);
	if (layer == LAYER_STANDARD)
		sites_count_in(heap->sites, heap->space, block, false);
	return block;
}

/* The part [from, to) of a freed block, which has no size if there is none. */
static struct heap_block remnant_of(const struct heap_block *block, uint64_t from, uint64_t to)
{
	struct heap_block remnant;

	remnant.life.size = 0;
	if (!block || block_is_live(block) || MAX(from, block->start) >= MIN(to, block_end(block)))
		return remnant;
	remnant.start = MAX(from, block->start);
	remnant.life = block->life;
	remnant.life.whole_start = block_first_start(block);
	remnant.life.whole_size = life_first_size(&block->life);
	remnant.life.size = MIN(to, block_end(block)) - remnant.start;
	return remnant;
}

static void keep_remnant(struct blocks *blocks, const struct heap_block *remnant)
{
	if (!remnant->life.size)
		return;

	struct heap_block *block = blocks_allocate(blocks, remnant->start, remnant->life.size);

	block->life = remnant->life;
	blocks_free(blocks, block);
}

/* A stale pointer into what is still free of a larger block is about that block. */
static struct heap_block *allocate_from_freed(struct blocks *blocks, uint64_t address,
					      uint64_t size)
{
	const struct heap_block *same = blocks_starting_at(blocks, address);
	uint64_t end = end_of(address, size);

	if (same && same->life.size == size)
		return blocks_allocate(blocks, address, size);

	const struct heap_block *first = same ? NULL : blocks_holding(blocks, address);
	const struct heap_block *last =
		same && same->life.size > size ? same : blocks_holding(blocks, end - !!size);
	const struct heap_block head = remnant_of(first, 0, address - MIN(address, ALIGNMENT));
	const struct heap_block tail = remnant_of(
		last, end_of(end, HEADER_BYTES + ALIGNMENT - 1) & -(uint64_t)ALIGNMENT, UINT64_MAX);
	struct heap_block *block = blocks_allocate(blocks, address, size);

	keep_remnant(blocks, &head);
	keep_remnant(blocks, &tail);
	return block;
}

static struct heap_block *on_allocate(struct heap *heap, const struct tracerd_batch *batch,
				      const uint64_t *fields)
{
	uint64_t address = fields[0], size = fields[1];
	enum layer layer = layer_of(fields[3]);
	struct blocks *blocks = &heap->layers[layer];

	if (fields[4] & TRACERD_ALLOCATION_RESTORED)
		return on_failed_realloc(heap, layer, address);
	if (layer == LAYER_MAPPINGS) {
		blocks_split(blocks, address);
		blocks_split(blocks, address + size);
	}

	struct heap_block *block =
		(layer == LAYER_MAPPINGS ? blocks_allocate : allocate_from_freed)(blocks, address,
										  size);

	block->life.whole_start = block->life.whole_size = 0;
	block->life.allocated = call_by(batch, fields[2]);
	block->life.family = fields[3];
	block->life.flags = fields[4];
	block->life.is_unmapped = false;
	for (enum layer inner = layer + 1; inner < LAYERS; inner++)
		if (!blocks_are_empty(&heap->layers[inner]))
			blocks_forget(&heap->layers[inner], address, block_end(block));
	if (layer == LAYER_STANDARD)
		sites_count_in(heap->sites, heap->space, block, true);
	return layer == LAYER_MAPPINGS ? NULL : block;
}

static struct heap_block *on_usable_size(struct heap *heap, const uint64_t *fields)
{
	struct blocks *blocks = &heap->layers[LAYER_STANDARD];
	struct heap_block *block = blocks_starting_at(blocks, fields[0]);

	if (!block || !block_is_live(block) || fields[1] <= block->life.size)
		return NULL;
	sites_count_out(heap->sites, block);
	blocks_grow(blocks, block, fields[1]);
	sites_count_in(heap->sites, heap->space, block, false);
	return block;
}

static void free_range(struct blocks *blocks, uint64_t start, uint64_t end,
		       const struct tracerd_batch *batch, uint64_t stack)
{
	blocks_split(blocks, start);
	blocks_split(blocks, end);
	for (struct heap_block *block; end > start &&
				       (block = blocks_near(blocks, end - 1).below) &&
				       block->start >= start;) {
		end = block->start;
		if (!block_is_live(block))
			continue;
		block->life.freed = call_by(batch, stack);
		blocks_free(blocks, block);
	}
}

static struct heap_block *on_free(struct heap *heap, const struct tracerd_batch *batch,
				  const uint64_t *fields)
{
	enum layer layer = layer_of(fields[2]);
	struct blocks *blocks = &heap->layers[layer];
	struct heap_block *block = blocks_starting_at(blocks, fields[0]);

	if (layer == LAYER_MAPPINGS) {
		free_range(blocks, fields[0], fields[0] + fields[3], batch, fields[1]);
		return NULL;
	}
	if (!block || !block_is_live(block))
		return NULL;
	sites_count_out(heap->sites, block);
	block->life.freed = call_by(batch, fields[1]);
	blocks_free(blocks, block);
	return block;
}

static void on_last_thread_end(struct heap *heap)
{
	for (const struct heap_block *block = NULL;
	     (block = blocks_next(&heap->layers[LAYER_STANDARD], block));)
		block_leave_over(block);
	for (enum layer layer = 0; layer < LAYERS; layer++)
		blocks_empty(&heap->layers[layer]);
	heap->is_complete = false;
}

void heap_prefetch(const struct heap *heap, const struct tracerd_batch *batch)
{
	uint64_t starts[MOST_PREFETCHED];
	size_t count = 0;

	if (heap->layers[LAYER_STANDARD].count < MANY_BLOCKS)
		return;
	for (size_t i = 0; i < MIN(batch->count, MOST_PREFETCHED); i++)
		if (batch->records[i].kind == TRACERD_ALLOCATE ||
		    batch->records[i].kind == TRACERD_FREE)
			starts[count++] = batch->records[i].event->fields[0];
	blocks_prefetch(&heap->layers[LAYER_STANDARD], starts, count);
}

const struct heap_block *heap_follow(struct heap *heap, const struct tracerd_batch *batch,
				     const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;

	switch (record->kind) {
	case TRACERD_ALLOCATE:
		heap->changes++;
		return on_allocate(heap, batch, fields);
	case TRACERD_FREE:
		heap->changes++;
		return on_free(heap, batch, fields);
	case TRACERD_USABLE_SIZE:
		heap->changes++;
		return on_usable_size(heap, fields);
	case TRACERD_THREAD_START:
		heap->threads++;
		break;
	case TRACERD_THREAD_END:
		if (--heap->threads == 0)
			on_last_thread_end(heap);
		break;
	case TRACERD_EXEC:
		heap->is_complete = true;
		break;
	case TRACERD_LOSS:
		heap->is_complete &= fields[0] != TRACERD_LOSS_UNTRACED_CODE;
		break;
	default:
		break;
	}
	return NULL;
}
