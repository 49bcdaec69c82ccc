#include "client/common/sparse.h"

#define FIRST_SLOT_BITS 8

static size_t slot_count(const struct sparse *sparse)
{
	return (size_t)1 << (64 - sparse->hash_shift);
}

static size_t group_size(const struct sparse *sparse)
{
	return SPARSE_GROUP_ITEMS * sparse->item_size;
}

void sparse_empty(struct sparse *sparse)
{
	g_free(sparse->slots);
	g_clear_pointer(&sparse->groups, g_free);
	sparse->slots = g_new0(struct sparse_slot, 1U << FIRST_SLOT_BITS);
	sparse->hash_shift = 64 - FIRST_SLOT_BITS;
	sparse->group_count = sparse->group_capacity = 0;
}

void sparse_init(struct sparse *sparse, size_t item_size, const char *what)
{
	*sparse = (struct sparse){.item_size = item_size, .what = what};
	OWNED(&sparse->slots, free_pointer_at);
	OWNED(&sparse->groups, free_pointer_at);
	sparse_empty(sparse);
}

/* The group's slot, or the empty one where it belongs. */
static struct sparse_slot *probe(const struct sparse *sparse, uint32_t space, uint64_t number)
{
	size_t mask = slot_count(sparse) - 1;

	for (size_t i = sparse_hash(sparse, space, number);; i = (i + 1) & mask) {
		struct sparse_slot *slot = &sparse->slots[i];

		if (!slot->number || (slot->number == number && slot->space == space))
			return slot;
	}
}

static void double_slots(struct sparse *sparse)
{
	g_autofree struct sparse_slot *old = sparse->slots;
	size_t count = slot_count(sparse);

	sparse->slots = memory_zeroed(2 * count, sizeof(*old), sparse->what);
	sparse->hash_shift--;
	for (size_t i = 0; i < count; i++)
		if (old[i].number)
			*probe(sparse, old[i].space, old[i].number) = old[i];
}

static struct sparse_slot *add_group(struct sparse *sparse, uint32_t space, uint64_t number)
{
	/* Small tables stay emptier, so that the inline first probe nearly always hits. */
	size_t slots_per_group = sparse->group_count < 65536 ? 4 : 2;

	if (sparse->group_count * slots_per_group >= slot_count(sparse))
		double_slots(sparse);
	/* Small steps are cheap: the allocator moves a large block by remapping it. */
	if (sparse->group_count == sparse->group_capacity) {
		sparse->group_capacity += sparse->group_capacity / 8 + 16;
		sparse->groups = memory_resize(sparse->groups, sparse->group_capacity,
					       group_size(sparse), sparse->what);
	}
	memset(sparse->groups + sparse->group_count * group_size(sparse), 0, group_size(sparse));

	struct sparse_slot *slot = probe(sparse, space, number);

	*slot = (struct sparse_slot){number, space, sparse->group_count++};
	return slot;
}

static char *items_of(const struct sparse *sparse, const struct sparse_slot *slot)
{
	return sparse->groups + slot->position * group_size(sparse);
}

void *sparse_group(struct sparse *sparse, uint32_t space, uint64_t number)
{
	const struct sparse_slot *slot = probe(sparse, space, number);

	if (!slot->number)
		slot = add_group(sparse, space, number);
	return items_of(sparse, slot);
}

void *sparse_find(const struct sparse *sparse, uint32_t space, uint64_t key)
{
	const struct sparse_slot *slot = probe(sparse, space, (key >> SPARSE_GROUP_BITS) + 1);

	if (!slot->number)
		return NULL;
	return items_of(sparse, slot) + key % SPARSE_GROUP_ITEMS * sparse->item_size;
}

static void visit_group(const struct sparse *sparse, const struct sparse_slot *slot, uint64_t first,
			uint64_t last, sparse_visitor *visit, void *context)
{
	if (!slot->number)
		return;
	for (unsigned i = 0; i < SPARSE_GROUP_ITEMS; i++) {
		uint64_t key = ((slot->number - 1) << SPARSE_GROUP_BITS) + i;

		if (key >= first && key <= last)
			visit(context, slot->space, key,
			      items_of(sparse, slot) + i * sparse->item_size);
	}
}

void sparse_visit(const struct sparse *sparse, sparse_visitor *visit, void *context)
{
	/* Keys that came in the order of their hashes would pile up in a smaller table. */
	size_t stride = sparse_hash(sparse, 0, 1) | 1;

	for (size_t i = 0; i < slot_count(sparse); i++)
		visit_group(sparse, &sparse->slots[i * stride & (slot_count(sparse) - 1)], 0,
			    UINT64_MAX, visit, context);
}

void sparse_visit_range(const struct sparse *sparse, uint32_t space, uint64_t first, uint64_t end,
			sparse_visitor *visit, void *context)
{
	if (end <= first)
		return;

	uint64_t low = (first >> SPARSE_GROUP_BITS) + 1,
		 high = ((end - 1) >> SPARSE_GROUP_BITS) + 1;

	if (high - low < slot_count(sparse)) {
		for (uint64_t number = low; number <= high; number++)
			visit_group(sparse, probe(sparse, space, number), first, end - 1, visit,
				    context);
		return;
	}
	for (size_t i = 0; i < slot_count(sparse); i++) {
		const struct sparse_slot *slot = &sparse->slots[i];

		if (slot->space == space && slot->number >= low && slot->number <= high)
			visit_group(sparse, slot, first, end - 1, visit, context);
	}
}
