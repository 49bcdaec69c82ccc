#include "client/model/heap/bad_frees.h"

#include "client/model/heap/story.h"

#include <inttypes.h>

/* When a thread ends, glibc frees the blocks in its cache a second time, and the cache itself. */
static bool is_allocators_own(struct ledger *ledger, const struct heap *heap, uint64_t stack)
{
	size_t size = 0;
	const uint64_t *pcs = tracerd_reader_note(ledger->reader, TRACERD_NOTE_STACK, stack, &size);

	return pcs && size >= 2 * sizeof(*pcs) &&
	       code_role_at(ledger->roles, heap_module_at(ledger, heap, pcs[1] - 1), pcs[1] - 1) ==
		       CODE_ALLOCATOR;
}

static void report_free(struct ledger *ledger, const struct heap *heap,
			const struct tracerd_batch *batch, const uint64_t *fields, const char *kind,
			const struct heap_block *block)
{
	g_autofree char *key = g_strdup_printf("%s %" PRIu64, kind, fields[1]);

	if (is_allocators_own(ledger, heap, fields[1]) || ledger_count_again(ledger, key))
		return;

	json_t *finding = story_begin(kind, batch, fields[0]);

	json_object_set_new(finding, "family", story_family(ledger, fields[2]));
	json_object_set_new(finding, "stack", story_stack(ledger, heap, fields[1]));
	if (block)
		story_set_block(finding, ledger, heap, block, fields[0]);
	ledger_add_finding(ledger, key, finding);
}

static bool families_match(uint64_t made_by, uint64_t freed_by)
{
	return made_by == freed_by || made_by == TRACERD_FAMILY_ANY ||
	       freed_by == TRACERD_FAMILY_ANY;
}

static void on_unknown_free(struct ledger *ledger, const struct heap *heap,
			    const struct tracerd_batch *batch, const uint64_t *fields)
{
	enum layer layer = layer_of(fields[2]);
	const struct blocks *others = &heap->layers[LAYER_STANDARD + LAYER_POOLS - layer];
	const struct heap_block *other = blocks_starting_at(others, fields[0]);
	const struct heap_block *around = blocks_holding(&heap->layers[layer], fields[0]);

	if (other && block_is_live(other))
		report_free(ledger, heap, batch, fields, "mismatched-free", other);
	else if (around || heap->is_complete)
		report_free(ledger, heap, batch, fields, "invalid-free", around);
}

/* A pool may pass a block of malloc's on as it is, and still want it back itself. */
static const struct heap_block *as_handed_out(const struct heap *heap,
					      const struct heap_block *block)
{
	const struct blocks *pools = &heap->layers[LAYER_POOLS];
	const struct heap_block *inner =
		blocks_are_empty(pools) ? NULL : blocks_starting_at(pools, block->start);

	return inner && block_is_live(inner) && inner->life.size == block->life.size ? inner
										     : block;
}

void bad_frees_judge(struct ledger *ledger, const struct heap *heap,
		     const struct tracerd_batch *batch, const uint64_t *fields,
		     const struct heap_block *block)
{
	if (!block) {
		on_unknown_free(ledger, heap, batch, fields);
	} else if (!block_is_live(block)) {
		report_free(ledger, heap, batch, fields, "double-free", block);
	} else {
		block = as_handed_out(heap, block);
		if (!families_match(block->life.family, fields[2]))
			report_free(ledger, heap, batch, fields, "mismatched-free", block);
	}
}
