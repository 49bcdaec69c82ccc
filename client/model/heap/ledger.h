/*
 * Follows the events of a trace, in merged order, and knows each address space's blocks. It finds
 * bad frees, and adds to a crash what the heap can tell of its address.
 */
#pragma once

#include "client/model/heap/sites.h"
#include "client/symbols/code_roles.h"

/* A block can lie inside one of an earlier layer. */
enum layer {
	LAYER_MAPPINGS,
	LAYER_STANDARD,
	LAYER_POOLS,
	LAYERS,
};

static inline enum layer layer_of(uint64_t family)
{
	if (family >= TRACERD_FAMILY_FIRST_POOL)
		return LAYER_POOLS;
	return family <= TRACERD_FAMILY_ANY ? LAYER_STANDARD : LAYER_MAPPINGS;
}

struct heap {
	struct blocks layers[LAYERS];
	GPtrArray *code; /* every executable mapping that there has been, oldest first */
	unsigned threads;
	bool is_complete; /* every allocation since its exec is known */
	uint64_t changes;
};

struct ledger {
	struct tracerd_reader *reader;
	struct symbolizer *symbolizer;
	struct code_roles *roles;
	json_t *header;
	/* Gets each new finding. May be NULL. */
	void (*announce)(const json_t *finding);

	GHashTable *heaps; /* by space */
	/* pid -> a copy of its parent's heap, until its first thread starts */
	GHashTable *children;
	json_t *findings; /* an array; equal ones are counted in the first */
	json_t *findings_by_key;

	struct sites *sites; /* NULL, unless the caller sets it; the ledger then frees it */
	uint64_t allocations, frees;
};

struct ledger *ledger_new(struct tracerd_reader *reader, struct symbolizer *symbolizer);
void ledger_free(struct ledger *ledger);

struct heap *ledger_heap(struct ledger *ledger, const struct tracerd_batch *batch);
/* Optional, before the batch's records are taken. It only makes that faster. */
void ledger_look_ahead(const struct heap *heap, const struct tracerd_batch *batch);
/* heap is the batch's. Ignores the kinds that it has no use for. */
void ledger_take(struct ledger *ledger, struct heap *heap, const struct tracerd_batch *batch,
		 const struct tracerd_record *record);

/* Counts one more finding with this key, and returns true, if there has been one. */
bool ledger_count_again(struct ledger *ledger, const char *key);
/* Takes the finding. key may be NULL. */
void ledger_add_finding(struct ledger *ledger, const char *key, json_t *finding);

struct module *ledger_module(const struct ledger *ledger, const struct tracerd_mapping *mapping);
struct module *heap_module_at(const struct ledger *ledger, const struct heap *heap, uint64_t pc);
