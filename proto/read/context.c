#include "proto/read/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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

/* The old memory stays valid after a failure. */
static void *resize(struct context *context, void *old, size_t old_size, size_t size)
{
	uint64_t total = context->memory - old_size + size;

	if (total > BASE_MEMORY + context->position * MEMORY_PER_INPUT_BYTE) {
		context_damaged(context, context->position,
				"it needs far more memory than a trace of its size can");
		return NULL;
	}

	void *memory = realloc(old, size ? size : 1);

	if (memory)
		context->memory = total;
	else
		context_fail(context, TRACERD_ERROR_SYSTEM, "out of memory");
	return memory;
}

void *context_allocate(struct context *context, size_t size)
{
	return resize(context, NULL, 0, size);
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
	void *items;

	memcpy(&items, items_pointer, sizeof(items));
	items = resize(context, items, *capacity * item_size, larger * item_size);
	if (!items)
		return false;
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = larger;
	return true;
}

/* User-space addresses leave an entry's top byte free for part of the hash. */
#define TAG_SHIFT 56

static const void *item_of(uint64_t entry)
{
	return (const void *)(uintptr_t)(entry & ((UINT64_C(1) << TAG_SHIFT) - 1));
}

static uint64_t hash_of(const struct table *table, const void *key)
{
	/* Seeded by an address, so that a file cannot be made of keys that collide. */
	return table->hash(key, (uintptr_t)table->entries);
}

static uint64_t *table_place(const struct table *table, const void *key, uint64_t hash)
{
	for (size_t at = hash;; at++) {
		uint64_t *place = &table->entries[at & (table->capacity - 1)];

		if (!*place ||
		    (!((*place ^ hash) >> TAG_SHIFT) && table->equal(item_of(*place), key)))
			return place;
	}
}

const void *table_find(const struct table *table, const void *key)
{
	return table->count ? item_of(*table_place(table, key, hash_of(table, key))) : NULL;
}

static void table_put(struct table *table, const void *item)
{
	uint64_t hash = hash_of(table, item);

	*table_place(table, item, hash) = hash >> TAG_SHIFT << TAG_SHIFT | (uintptr_t)item;
}

static bool table_grow(struct context *context, struct table *table)
{
	struct table larger = *table;

	larger.capacity = table->capacity ? 4 * table->capacity : FIRST_CAPACITY;
	larger.entries = context_allocate(context, larger.capacity * sizeof(uint64_t));
	if (!larger.entries)
		return false;
	memset(larger.entries, 0, larger.capacity * sizeof(uint64_t));
	for (size_t i = 0; i < table->capacity; i++)
		if (table->entries[i])
			table_put(&larger, item_of(table->entries[i]));
	context_release(context, table->entries, table->capacity * sizeof(uint64_t));
	*table = larger;
	return true;
}

bool table_add(struct context *context, struct table *table, const void *item)
{
	if (4 * table->count >= 3 * table->capacity && !table_grow(context, table))
		return false;
	table_put(table, item);
	table->count++;
	return true;
}
