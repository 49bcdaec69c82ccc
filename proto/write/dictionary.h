/*
 * All that records refer to: threads, mappings, blocks and notes. Any thread may call these.
 * dictionary.c also has those calls of writer.h that only define or look up.
 *
 * Engines number paths as they define blocks; the file numbers them as blocks first run, and
 * leaves out those that never do.
 */
#pragma once

#include "proto/write/queue.h"

/* What the encoder needs to know of a path, in one word so that it can be read without a lock. */
enum {
	/* The low bits are those of a run word. With this one set, no run word matches. */
	PATH_UNUSUAL = 1 << RUN_VALUE_BITS, /* a stamp, not yet in the file, or opaque */
	PATH_MATCH_MASK = 2 * PATH_UNUSUAL - 1,
	PATH_ROW_SHIFT = 6,
	PATH_OPAQUE_SHIFT = 22,
	PATH_ID_SHIFT = 29,
	PATH_LENGTH_SHIFT = 57,
};

#define MAX_PATHS (1 << (PATH_LENGTH_SHIFT - PATH_ID_SHIFT))

static inline uint16_t path_row(uint64_t entry)
{
	return entry >> PATH_ROW_SHIFT;
}

static inline unsigned path_opaque_count(uint64_t entry)
{
	return entry >> PATH_OPAQUE_SHIFT & 0x7f;
}

/* In the file; 0 if it is not there yet. */
static inline uint32_t path_id(uint64_t entry)
{
	return entry >> PATH_ID_SHIFT & (MAX_PATHS - 1);
}

static inline unsigned path_length(uint64_t entry)
{
	return entry >> PATH_LENGTH_SHIFT;
}

/* A view stays readable for as long as the dictionary lives, but may miss later changes. */
struct path_view {
	const _Atomic uint64_t *entries;
	size_t count;
};

/* Whether a run word is that of a defined path, or a stamp. */
static inline bool path_view_has(struct path_view view, uint64_t word)
{
	return run_path(word) < view.count &&
	       run_values(view.entries[run_path(word)]) == run_values(word);
}

struct dictionary {
	GMutex lock;
	struct queue *queue;
	struct draft *pending;
	_Atomic uint64_t size; /* of all definitions so far, before compression */

	uint32_t threads, mappings;
	GHashTable *spaces; /* the engine's number -> the file's, plus one */

	GPtrArray *blocks; /* by first path */
	GHashTable *blocks_by_bytes;
	uint32_t paths_in_file, rows_in_file;

	/* Outgrown tables are kept, as encoders may still be reading them. */
	GPtrArray *path_tables;
	_Atomic(_Atomic uint64_t *) paths;
	_Atomic(uint16_t *) record_counts;
	_Atomic size_t path_count;
	size_t path_capacity;
};

void dictionary_init(struct dictionary *dictionary, struct queue *queue);
void dictionary_clear(struct dictionary *dictionary);

struct path_view dictionary_paths(const struct dictionary *dictionary);
/* Puts the block of a defined path in the file, unless it is there. */
void dictionary_use(struct dictionary *dictionary, uint64_t path);

/* The path that runs as a defined one does, but for its first `skip` instructions. */
uint64_t dictionary_add_tail(struct dictionary *dictionary, uint64_t path, unsigned skip);
void dictionary_add_note(struct dictionary *dictionary, uint32_t type, uint64_t id,
			 const void *bytes, size_t size);

/* Queues the definitions that are not yet queued. */
void dictionary_flush(struct dictionary *dictionary);
