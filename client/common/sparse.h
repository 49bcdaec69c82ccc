/*
 * An array under 64-bit keys, such as line or page numbers, that reads as zeros until written.
 * Neighbouring keys share a group, so it costs little more than its items where a program's memory
 * is dense, and never more than a fixed share of the pages that the program touched.
 */
#pragma once

#include "client/common/containers.h"

#define SPARSE_GROUP_BITS 6
#define SPARSE_GROUP_ITEMS (1U << SPARSE_GROUP_BITS)

struct sparse_slot {
	uint64_t number; /* the group's number plus 1; 0 in an empty slot */
	uint32_t space;
	uint32_t position; /* in `groups` */
};

struct sparse {
	struct sparse_slot *slots;
	unsigned hash_shift;
	char *groups;
	size_t group_count, group_capacity, item_size;
	const char *what;
};

/* It joins the scope, and must not move. `what` names the table if memory runs out. */
void sparse_init(struct sparse *sparse, size_t item_size, const char *what);
void sparse_empty(struct sparse *sparse);

/* The slow half of sparse_item(). */
void *sparse_group(struct sparse *sparse, uint32_t space, uint64_t number);
/* As SPARSE_AT(), but NULL in place of adding a group. */
void *sparse_find(const struct sparse *sparse, uint32_t space, uint64_t key);

/* Visits all items of all groups, zero ones too, in no order. `visit` must add no key. */
typedef void sparse_visitor(void *context, uint32_t space, uint64_t key, void *item);
void sparse_visit(const struct sparse *sparse, sparse_visitor *visit, void *context);
/* The same for keys from `first` up to, and not including, `end`. Quick for a vast range too. */
void sparse_visit_range(const struct sparse *sparse, uint32_t space, uint64_t first, uint64_t end,
			sparse_visitor *visit, void *context);

static inline size_t sparse_hash(const struct sparse *sparse, uint32_t space, uint64_t number)
{
	return (number + ((uint64_t)space << 37)) * UINT64_C(0x9e3779b97f4a7c15) >>
	       sparse->hash_shift;
}

static inline void *sparse_item(struct sparse *sparse, uint32_t space, uint64_t key, size_t size)
{
	uint64_t number = (key >> SPARSE_GROUP_BITS) + 1;
	const struct sparse_slot *slot = &sparse->slots[sparse_hash(sparse, space, number)];
	char *group = G_LIKELY(slot->number == number && slot->space == space)
			      ? sparse->groups + (size_t)slot->position * SPARSE_GROUP_ITEMS * size
			      : sparse_group(sparse, space, number);

	return group + key % SPARSE_GROUP_ITEMS * size;
}

/* A pointer that is valid until a key is next added. */
#define SPARSE_AT(sparse, type, space, key) ((type *)sparse_item(sparse, space, key, sizeof(type)))
