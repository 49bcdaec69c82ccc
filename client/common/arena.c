#include "client/common/arena.h"

#include "client/common/memory.h"

#define FIRST_PIECES 16
#define MAX_SLAB_BYTES ((size_t)16 << 20)

void *arena_take(struct arena *arena)
{
	void *piece = arena->given_back;

	if (piece) {
		arena->given_back = *(void **)piece;
		return piece;
	}
	if ((size_t)(arena->end - arena->unused) < arena->size) {
		size_t size = (size_t)1
			      << g_bit_storage(MAX(arena->total, FIRST_PIECES * arena->size));

		size = MIN(size, MAX_SLAB_BYTES);
		arena->unused = memory_aligned(1, size, "records");
		arena->end = arena->unused + size;
		arena->total += size;
		arena->slabs = g_slist_prepend(arena->slabs, arena->unused);
	}
	arena->unused += arena->size;
	return arena->unused - arena->size;
}

void arena_give_back(struct arena *arena, void *piece)
{
	*(void **)piece = arena->given_back;
	arena->given_back = piece;
}

void arena_clear(struct arena *arena)
{
	g_slist_free_full(arena->slabs, g_free);
	*arena = (struct arena){.size = arena->size};
}
