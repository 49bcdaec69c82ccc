/* Large blocks, and a clear error in place of a crash when memory runs out. */
#pragma once

#include <glib.h>

/*
 * From now on `give_up` ends the program when memory runs out, also in g_malloc() and jansson, and
 * before the kernel would kill us. It is told what the memory was for.
 */
void memory_guard(void (*give_up)(const char *what));

/* As g_realloc_n(), for a table that grows with the trace. `what` names it. */
void *memory_resize(void *block, size_t count, size_t size, const char *what);
/* As memory_resize(), for a new block of zeros. */
void *memory_zeroed(size_t count, size_t size, const char *what);
/* As memory_resize(), for a new block that is used at random: aligned, and in huge pages. */
void *memory_aligned(size_t count, size_t size, const char *what);

/* For a scope to own a block that may still move. */
static inline void free_pointer_at(void **block)
{
	g_free(*block);
}
