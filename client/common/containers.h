/* What the model and the analyses count in, and loops over them. */
#pragma once

#include "client/common/arena.h"
#include "client/common/scope.h"

#include <stdbool.h>
#include <stdint.h>

#define KEY(number) GSIZE_TO_POINTER(number)

// NOLINTBEGIN(bugprone-macro-parentheses): these declare their arguments.
#define FOR_EACH_ITEM(type, item, items, count)                                  \
	for (typeof(type) *item = (void *)(items), *item##_end = item + (count); \
	     item < item##_end; item++)
/* The array must not grow meanwhile. */
#define FOR_EACH(type, item, array) FOR_EACH_ITEM (type, item, (array)->data, (array)->len)
#define FOR_EACH_RECORD(record, batch) \
	FOR_EACH_ITEM (const struct tracerd_record, record, (batch)->records, (batch)->count)
/* Stops at the first NULL. */
#define FOR_EACH_IN_LIST(type, item, pointers, count)                                           \
	for (typeof(type) **item##_at = (void *)(pointers), **item##_end = item##_at + (count), \
			  *item;                                                                \
	     item##_at < item##_end && (item = *item##_at); item##_at++)
// NOLINTEND(bugprone-macro-parentheses)
#define FOR_EACH_POINTER(type, item, array) \
	FOR_EACH_IN_LIST(type, item, (array)->pdata, (array)->len)
#define FOR_EACH_ROW(type, row, table) \
	FOR_EACH_IN_LIST(type, row, (table)->rows.items, (table)->count)

/* Sorts a GArray stably by an unsigned number of 4 or 8 bytes in each element. */
void sort_by_number(GArray *array, size_t offset, size_t size, bool largest_first);
#define SORT_BY(array, type, member) \
	sort_by_number(array, offsetof(type, member), sizeof(((type *)0)->member), false)
#define RANK_BY(array, type, member) \
	sort_by_number(array, offsetof(type, member), sizeof(((type *)0)->member), true)
#define SORT_NUMBERS(array) sort_by_number(array, 0, g_array_get_element_size(array), false)
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* For a GTree or a GList of KEY()s. */
int compare_keys(const void *a, const void *b, void *unused);

/* Adds an array, or a struct, of nothing but uint64_t to another. */
static inline void add_counts(void *sum, const void *counts, size_t bytes)
{
	for (size_t i = 0; i < bytes / sizeof(uint64_t); i++)
		((uint64_t *)sum)[i] += ((const uint64_t *)counts)[i];
}

/*
 * The two below start as zeros, and join the scope when they are first used. From then on they must
 * stay where they are.
 */

/* An array under a dense index, which grows with zeros. */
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

/* Rows that never move, and are found by their first members. Those must be whole 8-byte words. */
struct table {
	GHashTable *index;
	struct dense rows; /* pointers, oldest first */
	size_t count;
	struct arena arena;
};

void *table_row(struct table *table, const void *like, size_t key_size, size_t size);
/* The row that agrees with *like up to the member `rest`. If there is none, a copy is added. */
#define TABLE_ROW(table, like, rest) \
	((typeof(like))table_row(table, like, offsetof(typeof(*(like)), rest), sizeof(*(like))))
