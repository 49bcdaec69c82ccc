#include "client/common/containers.h"

struct sort_key {
	size_t offset, size;
	int sign;
};

static int compare_numbers(const void *first, const void *second, void *context)
{
	const struct sort_key *key = context;
	const void *a = (const char *)first + key->offset, *b = (const char *)second + key->offset;

	return key->sign * (key->size == sizeof(uint32_t)
				    ? COMPARE(*(uint32_t *)a, *(uint32_t *)b)
				    : COMPARE(*(uint64_t *)a, *(uint64_t *)b));
}

void sort_by_number(GArray *array, size_t offset, size_t size, bool largest_first)
{
	g_array_sort_with_data(array, compare_numbers,
			       &(struct sort_key){offset, size, largest_first ? -1 : 1});
}

int compare_keys(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
	return COMPARE((uintptr_t)a, (uintptr_t)b);
}

void dense_grow(struct dense *dense, size_t index, size_t item_size)
{
	size_t count = MAX(index + 1, dense->count + dense->count / 2);

	if (!dense->items)
		OWNED(&dense->items, free_pointer_at);
	dense->items = memory_resize(dense->items, count, item_size, "counters");
	memset((char *)dense->items + dense->count * item_size, 0,
	       (count - dense->count) * item_size);
	dense->count = count;
}

/* GLib gives its hash functions no context, so each key carries its size. */
struct row_key {
	const uint64_t *words;
	size_t size;
};

static guint hash_row(const void *pointer)
{
	const struct row_key *key = pointer;
	uint64_t hash = 0;

	for (size_t i = 0; i < key->size / sizeof(hash); i++)
		hash = (hash + key->words[i]) * UINT64_C(0x9e3779b97f4a7c15);
	return hash >> 32;
}

static gboolean rows_equal(const void *first, const void *second)
{
	const struct row_key *a = first, *b = second;

	return !memcmp(a->words, b->words, a->size);
}

void *table_row(struct table *table, const void *like, size_t key_size, size_t size)
{
	if (!table->index) {
		table->index = OWNED(g_hash_table_new(hash_row, rows_equal), g_hash_table_unref);
		table->arena.size = sizeof(struct row_key) + size;
		OWNED(&table->arena, arena_clear);
	}

	struct row_key *key = g_hash_table_lookup(table->index, &(struct row_key){like, key_size});

	if (!key) {
		key = arena_take(&table->arena);
		*key = (struct row_key){memcpy(key + 1, like, size), key_size};
		*DENSE_AT(&table->rows, void *, table->count++) = key + 1;
		g_hash_table_add(table->index, key);
	}
	return key + 1;
}
