/*
 * A binary trie in which only the bits that tell keys apart have a node, so it is at most 64 deep
 * whatever the keys are, and needs no balancing.
 */
#include "client/model/heap/snapshot.h"

#include <glib.h>
#include <stdbool.h>

#define KEY_BITS 64

struct snapshot {
	size_t references;
	uint64_t key; /* of a branch: one that agrees with all below it, above `bit` */
	uint64_t bit; /* that chooses a child; 0 in a leaf */
	struct snapshot *children[2];
	uint64_t value[];
};

struct snapshot *snapshot_copy(struct snapshot *snapshot)
{
	if (snapshot)
		snapshot->references++;
	return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
	struct snapshot *waiting[KEY_BITS + 1] = {snapshot};

	for (size_t count = snapshot != NULL; count;) {
		struct snapshot *node = waiting[--count];

		if (--node->references)
			continue;
		if (node->bit) {
			waiting[count++] = node->children[0];
			waiting[count++] = node->children[1];
		}
		g_free(node);
	}
}

static struct snapshot *branch_new(uint64_t key, uint64_t bit, struct snapshot *low,
				   struct snapshot *high)
{
	return g_memdup2(&(struct snapshot){1, key, bit, {low, high}}, sizeof(struct snapshot));
}

static bool leads_to(const struct snapshot *node, uint64_t key)
{
	return node->bit && (node->key ^ key) / 2 < node->bit;
}

static bool side_of(const struct snapshot *branch, uint64_t key)
{
	return key & branch->bit;
}

/* Makes the branch at this link the map's own, and returns its link towards the key. */
static struct snapshot **descend(struct snapshot **link, uint64_t key)
{
	struct snapshot *node = *link;

	if (node->references > 1) {
		node->references--;
		*link = branch_new(node->key, node->bit, snapshot_copy(node->children[0]),
				   snapshot_copy(node->children[1]));
	}
	return &(*link)->children[side_of(node, key)];
}

void snapshot_put(struct snapshot **snapshot, uint64_t key, const void *value, size_t size)
{
	struct snapshot *leaf = g_malloc(sizeof(*leaf) + size);

	*leaf = (struct snapshot){.references = 1, .key = key};
	memcpy(leaf->value, value, size);
	while (*snapshot && leads_to(*snapshot, key))
		snapshot = descend(snapshot, key);

	struct snapshot *other = *snapshot;

	if (!other || other->key == key) {
		snapshot_free(other);
		*snapshot = leaf;
		return;
	}

	uint64_t bit = UINT64_C(1) << (KEY_BITS - 1 - __builtin_clzll(other->key ^ key));

	*snapshot =
		key & bit ? branch_new(key, bit, other, leaf) : branch_new(key, bit, leaf, other);
}

void snapshot_remove(struct snapshot **snapshot, uint64_t key)
{
	struct snapshot_entry entry = snapshot_near(*snapshot, key).below;

	if (!entry.value || entry.key != key)
		return;
	while ((*snapshot)->bit && (*snapshot)->children[side_of(*snapshot, key)]->bit)
		snapshot = descend(snapshot, key);

	struct snapshot *last = *snapshot;

	*snapshot = last->bit ? snapshot_copy(last->children[!side_of(last, key)]) : NULL;
	snapshot_free(last);
}

static struct snapshot_entry outermost(const struct snapshot *node, bool highest)
{
	if (!node)
		return (struct snapshot_entry){0};
	while (node->bit)
		node = node->children[highest];
	return (struct snapshot_entry){node->key, node->value};
}

struct snapshot_neighbours snapshot_near(const struct snapshot *snapshot, uint64_t key)
{
	/* The nearest subtrees that lie wholly below the key, and wholly above it. */
	const struct snapshot *beside[2] = {0};

	while (snapshot && leads_to(snapshot, key)) {
		bool side = side_of(snapshot, key);

		beside[!side] = snapshot->children[!side];
		snapshot = snapshot->children[side];
	}
	if (snapshot)
		beside[snapshot->key > key] = snapshot;
	return (struct snapshot_neighbours){outermost(beside[0], true),
					    outermost(beside[1], false)};
}
