#include "client/model/heap/ledger.h"

#include "client/model/heap/bad_frees.h"
#include "client/model/heap/story.h"

#include <sched.h>

/* Fewer blocks than this stay in the CPU's cache. */
#define MANY_BLOCKS 4096
#define LOOK_AHEAD 256

static void count_out(void *ledger, struct heap_block *block)
{
	sites_count_out(((struct ledger *)ledger)->sites, block);
}

static struct heap *heap_new(struct ledger *ledger)
{
	struct heap *heap = g_new0(struct heap, 1);

	for (enum layer layer = 0; layer < LAYERS; layer++)
		blocks_init(&heap->layers[layer]);
	heap->layers[LAYER_STANDARD].lost = count_out;
	heap->layers[LAYER_STANDARD].context = ledger;
	heap->code = g_ptr_array_new();
	return heap;
}

static void heap_free(void *pointer)
{
	struct heap *heap = pointer;

	for (enum layer layer = 0; layer < LAYERS; layer++)
		blocks_clear(&heap->layers[layer]);
	g_ptr_array_unref(heap->code);
	g_free(heap);
}

struct ledger *ledger_new(struct tracerd_reader *reader, struct symbolizer *symbolizer)
{
	struct ledger *ledger = g_new(struct ledger, 1);

	*ledger = (struct ledger){
		.reader = reader,
		.symbolizer = symbolizer,
		.roles = code_roles_new(),
		.header = json_loads(tracerd_reader_header(reader) ?: "", 0, NULL),
		.heaps = g_hash_table_new_full(NULL, NULL, NULL, heap_free),
		.children = g_hash_table_new_full(NULL, NULL, NULL, heap_free),
		.findings = json_array(),
		.findings_by_key = json_object(),

	};
	return ledger;
}

void ledger_free(struct ledger *ledger)
{
	code_roles_free(ledger->roles);
	json_decref(ledger->header);
	g_hash_table_unref(ledger->heaps);
	g_hash_table_unref(ledger->children);
	json_decref(ledger->findings);
	json_decref(ledger->findings_by_key);
	sites_free(ledger->sites);
	g_free(ledger);
}

static bool header_says(const struct ledger *ledger, const char *name)
{
	return json_is_true(json_object_get(ledger->header, name));
}

struct heap *ledger_heap(struct ledger *ledger, const struct tracerd_batch *batch)
{
	void *heap = g_hash_table_lookup(ledger->heaps, GUINT_TO_POINTER(batch->space));

	if (heap)
		return heap;
	if (!g_hash_table_steal_extended(ledger->children, GUINT_TO_POINTER(batch->pid), NULL,
					 &heap)) {
		struct heap *fresh = heap = heap_new(ledger);

		fresh->is_complete = batch->thread == 0 && header_says(ledger, "launched") &&
				     !json_object_get(ledger->header, "cut");
	}
	g_hash_table_insert(ledger->heaps, GUINT_TO_POINTER(batch->space), heap);
	return heap;
}

struct module *ledger_module(const struct ledger *ledger, const struct tracerd_mapping *mapping)
{
	size_t size = 0;
	const void *note = mapping ? tracerd_reader_note(ledger->reader, TRACERD_NOTE_MODULE,
							 mapping->id, &size)
				   : NULL;

	return symbolizer_module(ledger->symbolizer, mapping, note, size);
}

struct module *heap_module_at(const struct ledger *ledger, const struct heap *heap, uint64_t pc)
{
	for (unsigned i = heap->code->len; i--;) {
		const struct tracerd_mapping *mapping = heap->code->pdata[i];

		if (pc >= mapping->start && pc < mapping->end)
			return ledger_module(ledger, mapping);
	}
	return NULL;
}

bool ledger_count_again(struct ledger *ledger, const char *key)
{
	json_t *count = json_object_get(json_object_get(ledger->findings_by_key, key), "count");

	if (count)
		json_integer_set(count, json_integer_value(count) + 1);
	return count;
}

void ledger_add_finding(struct ledger *ledger, const char *key, json_t *finding)
{
	json_object_set_new(finding, "count", json_integer(1));
	json_array_append_new(ledger->findings, finding);
	if (key)
		json_object_set(ledger->findings_by_key, key, finding);
	if (ledger->announce)
		ledger->announce(finding);
}

static void set_deed(struct deed *deed, const struct tracerd_batch *batch, uint64_t stack)
{
	deed->stack = stack;
	deed->time = batch->time;
	/* A forged trace may have a thread 0. */
	deed->tid = MAX(batch->tid, 1);
}

static void on_failed_realloc(struct ledger *ledger, struct heap *heap, enum layer layer,
			      uint64_t address)
{
	struct heap_block *block = blocks_starting_at(&heap->layers[layer], address);

	if (!block || block_is_live(block))
		return;
	blocks_restore(&heap->layers[layer], block);
	if (layer == LAYER_STANDARD)
		sites_count_in(ledger->sites, heap, block, false);
}

static void on_allocate(struct ledger *ledger, struct heap *heap, const struct tracerd_batch *batch,
			const uint64_t *fields)
{
	uint64_t address = fields[0], size = fields[1];
	enum layer layer = layer_of(fields[3]);
	struct blocks *blocks = &heap->layers[layer];

	if (fields[4] & TRACERD_ALLOCATION_RESTORED) {
		on_failed_realloc(ledger, heap, layer, address);
		return;
	}
	if (layer == LAYER_MAPPINGS) {
		blocks_split(blocks, address);
		blocks_split(blocks, address + size);
	}

	struct heap_block *block = blocks_allocate(blocks, address, size);

	set_deed(&block->life.allocated, batch, fields[2]);
	block->life.family = fields[3];
	block->life.flags = fields[4];
	for (enum layer inner = layer + 1; inner < LAYERS; inner++)
		if (!blocks_are_empty(&heap->layers[inner]))
			blocks_forget(&heap->layers[inner], address, block_end(block));
	ledger->allocations += layer != LAYER_MAPPINGS;
	if (layer == LAYER_STANDARD)
		sites_count_in(ledger->sites, heap, block, true);
}

static void on_usable_size(struct ledger *ledger, struct heap *heap, const uint64_t *fields)
{
	struct blocks *blocks = &heap->layers[LAYER_STANDARD];
	struct heap_block *block = blocks_starting_at(blocks, fields[0]);

	if (!block || !block_is_live(block) || fields[1] <= block->life.size)
		return;
	sites_count_out(ledger->sites, block);
	blocks_grow(blocks, block, fields[1]);
	sites_count_in(ledger->sites, heap, block, false);
}

static void free_range(struct blocks *blocks, uint64_t start, uint64_t end,
		       const struct tracerd_batch *batch, uint64_t stack)
{
	blocks_split(blocks, start);
	blocks_split(blocks, end);
	for (struct heap_block *block; end > start &&
				       (block = blocks_near(blocks, end - 1).below) &&
				       block->start >= start;) {
		end = block->start;
		if (!block_is_live(block))
			continue;
		set_deed(&block->life.freed, batch, stack);
		blocks_free(blocks, block);
	}
}

static void on_free(struct ledger *ledger, struct heap *heap, const struct tracerd_batch *batch,
		    const uint64_t *fields)
{
	enum layer layer = layer_of(fields[2]);
	struct blocks *blocks = &heap->layers[layer];
	struct heap_block *block = blocks_starting_at(blocks, fields[0]);

	if (layer == LAYER_MAPPINGS) {
		free_range(blocks, fields[0], fields[0] + fields[3], batch, fields[1]);
		return;
	}
	ledger->frees++;
	bad_frees_judge(ledger, heap, batch, fields, block);
	if (!block || !block_is_live(block))
		return;
	sites_count_out(ledger->sites, block);
	set_deed(&block->life.freed, batch, fields[1]);
	blocks_free(blocks, block);
}

static void on_fork(struct ledger *ledger, struct heap *parent, const uint64_t *fields)
{
	if (fields[1] & CLONE_VM || !header_says(ledger, "follow"))
		return;

	struct heap *child = heap_new(ledger);

	for (enum layer layer = 0; layer < LAYERS; layer++)
		blocks_copy(&child->layers[layer], &parent->layers[layer]);
	/* Another thread's call may have been under way. */
	child->is_complete = parent->is_complete && parent->threads == 1;
	g_hash_table_insert(ledger->children, GSIZE_TO_POINTER(fields[0]), child);
}

static void on_last_thread_end(struct heap *heap)
{
	for (const struct heap_block *block = NULL;
	     (block = blocks_next(&heap->layers[LAYER_STANDARD], block));)
		block_leave_over(block);
	for (enum layer layer = 0; layer < LAYERS; layer++)
		blocks_empty(&heap->layers[layer]);
	heap->is_complete = false;
}

static void on_crash(struct ledger *ledger, const struct heap *heap,
		     const struct tracerd_event *event)
{
	json_t *crash = json_loadb(event->data, event->data_size, 0, NULL);

	if (!json_is_object(crash)) {
		json_decref(crash);
		return;
	}
	story_explain_crash(crash, ledger, heap);
	ledger_add_finding(ledger, NULL, crash);
}

void ledger_look_ahead(const struct heap *heap, const struct tracerd_batch *batch)
{
	uint64_t starts[LOOK_AHEAD];
	size_t count = 0;

	if (heap->layers[LAYER_STANDARD].count < MANY_BLOCKS)
		return;
	for (size_t i = 0; i < MIN(batch->count, LOOK_AHEAD); i++)
		if (batch->records[i].kind == TRACERD_ALLOCATE ||
		    batch->records[i].kind == TRACERD_FREE)
			starts[count++] = batch->records[i].event->fields[0];
	blocks_prefetch(&heap->layers[LAYER_STANDARD], starts, count);
}

void ledger_take(struct ledger *ledger, struct heap *heap, const struct tracerd_batch *batch,
		 const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;
	const struct tracerd_mapping *mapping;

	switch (record->kind) {
	case TRACERD_ALLOCATE:
		heap->changes++;
		on_allocate(ledger, heap, batch, fields);
		break;
	case TRACERD_FREE:
		heap->changes++;
		on_free(ledger, heap, batch, fields);
		break;
	case TRACERD_USABLE_SIZE:
		heap->changes++;
		on_usable_size(ledger, heap, fields);
		break;
	case TRACERD_MAP:
		mapping = tracerd_reader_mapping(ledger->reader, fields[0]);
		if (mapping && mapping->flags & TRACERD_MAPPING_EXECUTE)
			g_ptr_array_add(heap->code, (void *)mapping);
		break;
	case TRACERD_THREAD_START:
		heap->threads++;
		break;
	case TRACERD_THREAD_END:
		if (--heap->threads == 0)
			on_last_thread_end(heap);
		break;
	case TRACERD_FORK:
		on_fork(ledger, heap, fields);
		break;
	case TRACERD_EXEC:
		heap->is_complete = true;
		break;
	case TRACERD_LOSS:
		heap->is_complete &= fields[0] != TRACERD_LOSS_UNTRACED_CODE;
		break;
	case TRACERD_CRASH:
		on_crash(ledger, heap, record->event);
		break;
	default:
		break;
	}
}
