/*
 * What all parts of one reader share: its failure, its memory and its decompressor.
 *
 * A failure jumps back to the library's entry point, as in libpng. That leaks nothing, as all
 * memory is the context's. Chunks that were read before are still delivered, so add nothing to the
 * definitions or the merge until it is whole.
 */
#pragma once

#include "proto/format/chunk.h"

#include <setjmp.h>
#include <sys/queue.h>
#include <zstd.h>

struct context {
	enum tracerd_status status;
	char message[256];
	jmp_buf way_out;
	/* Bytes of the input so far. They decide how much memory the input may ask for. */
	uint64_t position;
	uint64_t memory;
	LIST_HEAD(, allocation) allocations;
	uint64_t *arena;
	size_t arena_words; /* that are left */
	ZSTD_DCtx *zstd;
};

void context_clear(struct context *context);

_Noreturn void context_fail(struct context *context, enum tracerd_status status, const char *format,
			    ...) __attribute__((format(printf, 3, 4)));
_Noreturn void context_damaged(struct context *context, uint64_t offset, const char *what);

/* As malloc(), realloc() and free(), but never NULL. */
void *context_allocate(struct context *context, size_t size);
void *context_resize(struct context *context, void *memory, size_t size);
void context_release(struct context *context, void *memory);
/* Lives as long as the reader. */
void *context_keep(struct context *context, size_t size);
/* Keeps a copy, with a zero byte after it. */
void *context_keep_copy(struct context *context, const void *bytes, size_t size);

/* An array that grows, and moves when it does. */
#define ARRAY(type)                     \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

/* NOLINTBEGIN(bugprone-sizeof-expression): the items may well be pointers. */
#define ARRAY_ADD(context, array, ...)                                                             \
	do {                                                                                       \
		if ((array).count == (array).capacity) {                                           \
			(array).items =                                                            \
				context_resize(context, (array).items,                             \
					       (2 * (array).count + 64) * sizeof(*(array).items)); \
			(array).capacity = 2 * (array).count + 64;                                 \
		}                                                                                  \
		(array).items[(array).count++] = (__VA_ARGS__);                                    \
	} while (0)
/* NOLINTEND(bugprone-sizeof-expression) */

/* A set of items. A key is an item too. */
struct table {
	uint64_t *entries;
	size_t count, capacity;
	uint64_t (*hash)(const void *item, uint64_t seed);
	bool (*equal)(const void *a, const void *b);
};

const void *table_find(const struct table *table, const void *key);
/* Replaces any item with the same key. */
void table_add(struct context *context, struct table *table, const void *item);
