#include "proto/read/context.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Far above what real traces need, yet a few crafted bytes cannot exhaust the machine. */
#define BASE_MEMORY (UINT64_C(512) << 20)
#define MEMORY_PER_INPUT_BYTE 4096
#define ARENA_WORDS (32 << 10)
#define FIRST_CAPACITY 64

struct allocation {
	LIST_ENTRY(allocation) link;
	size_t size;
	_Alignas(max_align_t) char bytes[];
};

void context_clear(struct context *context)
{
	for (struct allocation *each = LIST_FIRST(&context->allocations), *next; each;
	     each = next) {
		next = LIST_NEXT(each, link);
		free(each);
	}
	ZSTD_freeDCtx(context->zstd);
}

void context_fail(struct context *context, enum tracerd_status status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(context->message, sizeof(context->message), format, arguments);
	va_end(arguments);
	context->status = status;
	longjmp(context->way_out, 1);
}

void context_damaged(struct context *context, uint64_t offset, const char *what)
{
	context_fail(context, TRACERD_ERROR_DAMAGED, "the trace is damaged at byte %" PRIu64 ": %s",
		     offset, what);
}

/* The old memory stays valid after a failure. */
void *context_resize(struct context *context, void *memory, size_t size)
{
	struct allocation *old = memory ? (struct allocation *)memory - 1 : NULL;
	uint64_t total = context->memory - (old ? old->size : 0) + size;

	if (total > BASE_MEMORY + context->position * MEMORY_PER_INPUT_BYTE)
		context_damaged(context, context->position,
				"it needs far more memory than a trace of its size can");
	if (old)
		LIST_REMOVE(old, link);
	struct allocation *fresh = realloc(old, sizeof(*fresh) + size), *valid = fresh ?: old;
	if (valid)
		LIST_INSERT_HEAD(&context->allocations, valid, link);
	if (!fresh)
		context_fail(context, TRACERD_ERROR_SYSTEM, "out of memory");
	fresh->size = size;
	context->memory = total;
	return fresh->bytes;
}

void *context_allocate(struct context *context, size_t size)
{
	return context_resize(context, NULL, size);
}

void context_release(struct context *context, void *memory)
{
	if (!memory)
		return;
	struct allocation *allocation = (struct allocation *)memory - 1;
	context->memory -= allocation->size;
	LIST_REMOVE(allocation, link);
	free(allocation);
}

void *context_keep(struct context *context, size_t size)
{
	size_t words = (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);

	if (words > ARENA_WORDS)
		return context_allocate(context, size);
	if (words > context->arena_words) {
		context->arena = context_allocate(context, ARENA_WORDS * sizeof(uint64_t));
		context->arena_words = ARENA_WORDS;
	}
	context->arena += words;
	context->arena_words -= words;
	return context->arena - words;
}

void *context_keep_copy(struct context *context, const void *bytes, size_t size)
{
	char *copy = context_keep(context, size + 1);

	copy[size] = 0;
	return memcpy(copy, bytes, size);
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

static void table_grow(struct context *context, struct table *table)
{
	struct table larger = *table;

	larger.capacity = table->capacity ? 4 * table->capacity : FIRST_CAPACITY;
	larger.entries = context_allocate(context, larger.capacity * sizeof(uint64_t));
	memset(larger.entries, 0, larger.capacity * sizeof(uint64_t));
	for (size_t i = 0; i < table->capacity; i++)
		if (table->entries[i])
			table_put(&larger, item_of(table->entries[i]));
	context_release(context, table->entries);
	*table = larger;
}

void table_add(struct context *context, struct table *table, const void *item)
{
	if (4 * table->count >= 3 * table->capacity)
		table_grow(context, table);
	table_put(table, item);
	table->count++;
}
