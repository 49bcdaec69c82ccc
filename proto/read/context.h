/* What all parts of one reader share: its failure, its memory and its decompressor. */
#pragma once

#include "proto/format/chunk.h"

#include <zstd.h>

struct context {
	enum tracerd_status status;
	char message[256];
	/* Bytes of the input so far. They decide how much memory the input may ask for. */
	uint64_t position;
	uint64_t memory;
	struct arena *arena;
	ZSTD_DCtx *zstd;
};

void context_clear(struct context *context);

/* These record the failure and return false. */
bool context_fail(struct context *context, enum tracerd_status status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
bool context_damaged(struct context *context, uint64_t offset, const char *what);

/* Those that allocate record a failure and return NULL. The memory is not cleared. */
void *context_allocate(struct context *context, size_t size);
void context_release(struct context *context, void *memory, size_t size);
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

bool context_grow(struct context *context, void *items_pointer, size_t *capacity, size_t item_size);

/* NOLINTBEGIN(bugprone-sizeof-expression): the items may well be pointers. */
#define ARRAY_ADD(context, array, ...)                                                         \
	(((array).count < (array).capacity ||                                                  \
	  context_grow(context, &(array).items, &(array).capacity, sizeof(*(array).items))) && \
	 ((array).items[(array).count++] = (__VA_ARGS__), true))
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
bool table_add(struct context *context, struct table *table, const void *item);
