#include "client/report/analyses/heap/bounds.h"

#define PAGE_BYTES 4096
#define GUARD_BYTES 8
/* A static program's thread-local data shares a page with its first block, but is farther off. */
#define REACH_BEFORE 256

static bool is_guarded(const struct heap_block *block)
{
	return block->life.flags & TRACERD_ALLOCATION_GUARDED;
}

/* Where the allocator's own bytes after a block end. An unknown block may be next. */
static uint64_t end_of_slack(const struct heap *heap, const struct heap_block *block)
{
	uint64_t end = block->start + MAX(block->life.size, 1);

	if (heap->is_complete)
		return (end + (is_guarded(block) ? GUARD_BYTES : 0) + PAGE_BYTES - 1) &
		       -(uint64_t)PAGE_BYTES;
	return ((end + GUARD_BYTES - 1) & -(uint64_t)GUARD_BYTES) +
	       (is_guarded(block) ? GUARD_BYTES : 0);
}

static uint64_t start_of_slack(const struct heap *heap, const struct heap_block *block)
{
	if (heap->is_complete)
		return block->start - MIN(block->start % PAGE_BYTES, REACH_BEFORE);
	return block->start - (is_guarded(block) ? GUARD_BYTES : 0);
}

/* Memory that the program mapped for itself is not the allocator's. */
static bool is_programs_own(const struct heap *heap, uint64_t address)
{
	const struct heap_block *mapping = blocks_holding(&heap->layers[LAYER_MAPPINGS], address);

	return mapping && block_is_live(mapping);
}

static struct verdict judge_gap(const struct heap *heap, struct near_blocks near, uint64_t address,
				uint64_t size)
{
	struct verdict verdict = {.start = near.below ? end_of_slack(heap, near.below) : 0,
				  .end = near.above ? start_of_slack(heap, near.above) : UINT64_MAX,
				  .is_gap = true};
	bool is_after = address < verdict.start;
	bool is_before = address + size > verdict.end;

	if (!is_after && !is_before)
		return verdict;
	if (is_programs_own(heap, address))
		return (struct verdict){0};
	/* Of two neighbours the live one is the likelier, and else the nearer. */
	if (is_after && is_before && block_is_live(near.below) != block_is_live(near.above))
		is_after = block_is_live(near.below);
	else if (is_after && is_before)
		is_after = address - block_end(near.below) < near.above->start - address;
	return (struct verdict){.block = is_after ? near.below : near.above};
}

static struct verdict judge_inside(const struct heap_block *block, uint64_t address, uint64_t size)
{
	if (!block_is_live(block) || size > block_end(block) - address)
		return (struct verdict){.block = block};
	return (struct verdict){.start = block->start, block_end(block)};
}

struct verdict bounds_judge(const struct heap *heap, uint64_t address, uint64_t size)
{
	struct near_blocks pool = blocks_near(&heap->layers[LAYER_POOLS], address);

	if (pool.below && address < block_end(pool.below))
		return judge_inside(pool.below, address, size);

	struct near_blocks near = blocks_near(&heap->layers[LAYER_STANDARD], address);
	struct verdict verdict = near.below && address < block_end(near.below)
					 ? judge_inside(near.below, address, size)
					 : judge_gap(heap, near, address, size);

	/* Of an access that runs off a pool's block and the one around it, name the inner. */
	if (verdict.block && pool.below && block_is_live(pool.below) &&
	    block_end(pool.below) == block_end(verdict.block))
		verdict.block = pool.below;
	verdict.start = MAX(verdict.start, pool.below ? block_end(pool.below) : 0);
	verdict.end = MIN(verdict.end, pool.above ? pool.above->start : UINT64_MAX);
	return verdict;
}
