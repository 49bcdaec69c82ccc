#include "proto/read/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

/* Far above what real traces need, yet a few crafted bytes cannot exhaust the machine. */
#define BASE_MEMORY (UINT64_C(512) << 20)
#define MEMORY_PER_INPUT_BYTE 4096
#define ARENA_SIZE (256 << 10)
#define FIRST_CAPACITY 64

struct arena {
	struct arena *older;
	size_t used, size;
	uint64_t words[];
};

void context_clear(struct context *context)
{
	while (context->arena) {
		struct arena *arena = context->arena;

		context->arena = arena->older;
		free(arena);
	}
	ZSTD_freeDCtx(context->zstd);
}

bool context_fail(struct context *context, enum tracerd_status status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(context->message, sizeof(context->message), format, arguments);
	va_end(arguments);
	context->status = status;
	return false;
}

bool context_damaged(struct context *context, uint64_t offset, const char *what)
{
	return context_fail(context, TRACERD_ERROR_DAMAGED,
			    "the trace is damaged at byte %" PRIu64 ": %s", offset, what);
}

void *context_allocate(struct context *context, size_t size)
{
	if (context->memory + size > BASE_MEMORY + context->position * MEMORY_PER_INPUT_BYTE) {
		context_damaged(context, context->position,
				"it needs far more memory than a trace of its size can");
		return NULL;
	}

	void *memory = malloc(size ? size : 1);

	if (memory)
		context->memory += size;
	else
		context_fail(context, TRACERD_ERROR_SYSTEM, "out of memory");
	return memory;
}

void context_release(struct context *context, void *memory, size_t size)
{
	if (memory)
		context->memory -= size;
	free(memory);
}

void *context_keep(struct context *context, size_t size)
{
	struct arena *arena = context->arena;
	size_t words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);

	if (!arena || words > arena->size - arena->used) {
		size_t bytes = size > ARENA_SIZE ? words * sizeof(uint64_t) : ARENA_SIZE;

		arena = context_allocate(context, sizeof(*arena) + bytes);
		if (!arena)
			return NULL;
		*arena = (struct arena){.older = context->arena, .size = bytes / sizeof(uint64_t)};
		context->arena = arena;
	}
	arena->used += words;
	return &arena->words[arena->used - words];
}

void *context_keep_copy(struct context *context, const void *bytes, size_t size)
{
	char *copy = context_keep(context, size + 1);

	if (copy) {
		memcpy(copy, bytes, size);
		copy[size] = 0;
	}
	return copy;
}

bool context_grow(struct context *context, void *items_pointer, size_t *capacity, size_t item_size)
{
	size_t larger = *capacity ? 2 * *capacity : FIRST_CAPACITY;
	void *old, *items = context_allocate(context, larger * item_size);

	if (!items)
		return false;
	memcpy(&old, items_pointer, sizeof(old));
	if (old)
		memcpy(items, old, *capacity * item_size);
	context_release(context, old, *capacity * item_size);
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = larger;
	return true;
}

static const void **table_place(const struct table *table, const void *key)
{
	/* Seeded by an address, so that a file cannot be made of keys that collide. */
	for (size_t at = XXH3_64bits_withSeed(key, table->key_size, (uintptr_t)table->items);;
	     at++) {
		const void **place = &table->items[at & (table->capacity - 1)];

		if (!*place || memcmp(*place, key, table->key_size) == 0)
			return place;
	}
}

const void *table_find(const struct table *table, const void *key)
{
	return table->count ? *table_place(table, key) : NULL;
}

static bool table_grow(struct context *context, struct table *table)
{
	struct table larger = *table;

	larger.capacity = table->capacity ? 4 * table->capacity : FIRST_CAPACITY;
	larger.items = context_allocate(context, larger.capacity * sizeof(void *));
	if (!larger.items)
		return false;
	memset(larger.items, 0, larger.capacity * sizeof(void *));
	for (size_t i = 0; i < table->capacity; i++)
		if (table->items[i])
			*table_place(&larger, table->items[i]) = table->items[i];
	context_release(context, table->items, table->capacity * sizeof(void *));
	*table = larger;
	return true;
}

bool table_add(struct context *context, struct table *table, const void *item)
{
	if (2 * table->count >= table->capacity && !table_grow(context, table))
		return false;
	*table_place(table, item) = item;
	table->count++;
	return true;
}
