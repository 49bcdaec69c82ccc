/*
 * A map from addresses to values that is copied in constant time, for what a forked child inherits.
 * Copies share their nodes, and a change replaces only the nodes on its path. NULL is the empty
 * map. All copies of a map take one caller at a time.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct snapshot;

struct snapshot *snapshot_copy(struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

/* Stores a copy of the value, in place of any that the key has. */
void snapshot_put(struct snapshot **snapshot, uint64_t key, const void *value, size_t size);
void snapshot_remove(struct snapshot **snapshot, uint64_t key);

/* Valid until the map next changes. The value is NULL if there is no such entry. */
struct snapshot_entry {
	uint64_t key;
	const void *value;
};

struct snapshot_neighbours {
	struct snapshot_entry below; /* the last at or below a key */
	struct snapshot_entry above;
};

struct snapshot_neighbours snapshot_near(const struct snapshot *snapshot, uint64_t key);
