/*
 * Running out of memory ends trace-report with a clear error, also from g_malloc() and jansson. For
 * a table that grows with the trace, say what it was.
 */
#pragma once

#include <glib.h>

/* Call once, first. */
void memory_guard(void);

/* As g_realloc_n(), but refuses before the kernel would kill us. `what` names the table. */
void *memory_resize(void *block, size_t count, size_t size, const char *what);
/* As memory_resize(), for a new block of zeros. */
void *memory_zeroed(size_t count, size_t size, const char *what);
/* As memory_resize(), for a new block that is used at random: aligned, and in huge pages. */
void *memory_aligned(size_t count, size_t size, const char *what);

/* An array under a dense index, which grows with zeros. Start with {0}; g_free() its items. */
struct dense {
	void *items;
	size_t count;
};

void dense_grow(struct dense *dense, size_t index, size_t item_size);

static inline void *dense_item(struct dense *dense, size_t index, size_t item_size)
{
	if (G_UNLIKELY(index >= dense->count))
		dense_grow(dense, index, item_size);
	return (char *)dense->items + index * item_size;
}

/* A pointer that is valid until the array next grows. */
#define DENSE_AT(dense, type, index) ((type *)dense_item(dense, index, sizeof(type)))
