#include "client/attach/output/past_events.h"

#include "proto/events.h"

/* As many freed blocks as a report remembers, with two events each. */
#define MOST_PASSING (2 * MAX_FREED_BLOCKS)
#define CHUNK_BYTES (4 << 20)
#define ADDRESS_BITS 47

void past_events_init(struct past_events *past)
{
	*past = (struct past_events){.blocks = g_hash_table_new(NULL, NULL),
				     .brackets = g_hash_table_new(NULL, NULL),
				     .kept_from = UINT64_MAX};
}

void past_events_clear(struct past_events *past)
{
	g_queue_clear_full(&past->all, g_free);
	g_queue_clear(&past->passing);
	g_hash_table_unref(past->blocks);
	g_hash_table_unref(past->brackets);
}

static GList *keep(struct past_events *past, const struct tracerd_batch *batch,
		   const struct tracerd_record *record)
{
	const struct tracerd_event *event = record->event;
	uint32_t count = TRACERD_EVENT_FIELDS;

	while (count > 2 && !event->fields[count - 1])
		count--;

	struct past_event *kept =
		g_malloc(sizeof(*kept) + count * sizeof(uint64_t) + event->data_size);

	*kept = (struct past_event){batch->time,  batch->window, batch->thread,	  batch->tid,
				    record->kind, count,	 event->data_size};
	memcpy(kept->fields, event->fields, count * sizeof(uint64_t));
	if (event->data_size)
		memcpy(kept->fields + count, event->data, event->data_size);
	g_queue_push_tail(&past->all, kept);
	return past->all.tail;
}

static void drop(struct past_events *past, GList *link)
{
	g_free(link->data);
	g_queue_delete_link(&past->all, link);
}

/* The two go together. The second may be NULL. */
static void let_pass(struct past_events *past, GList *first, GList *second)
{
	bool may_drop = ((const struct past_event *)first->data)->time < past->kept_from;

	g_queue_push_tail(&past->passing, first);
	g_queue_push_tail(&past->passing, second);
	for (unsigned left = past->passing.length > MOST_PASSING && may_drop ? 2 : 0; left;
	     left--) {
		GList *link = g_queue_pop_head(&past->passing);

		if (link)
			drop(past, link);
	}
}

static void *key_of(const struct tracerd_batch *batch, uint64_t address, uint64_t family)
{
	return KEY(address ^ (uint64_t)(batch->space * LAYERS + layer_of(family)) << ADDRESS_BITS);
}

static void take_free(struct past_events *past, const struct tracerd_batch *batch,
		      const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;
	void *key = key_of(batch, fields[0], fields[2]);
	GList *allocation = g_hash_table_lookup(past->blocks, key),
	      *link = keep(past, batch, record);
	bool is_mapping = layer_of(fields[2]) == LAYER_MAPPINGS;

	g_hash_table_remove(past->blocks, key);
	/* A part of a mapping lives on after the rest is freed. */
	if (!is_mapping ||
	    (allocation && ((struct past_event *)allocation->data)->fields[1] <= fields[3]))
		let_pass(past, link, allocation);
}

static void grow(const GList *allocation, uint64_t size)
{
	struct past_event *event = allocation ? allocation->data : NULL;

	if (event)
		event->fields[1] = MAX(event->fields[1], size);
}

static void take_event(struct past_events *past, const struct tracerd_batch *batch,
		       const struct tracerd_record *record)
{
	const uint64_t *fields = record->event->fields;
	void *bracket = NULL;

	switch (record->kind) {
	case TRACERD_ALLOCATE:
		g_hash_table_insert(past->blocks, key_of(batch, fields[0], fields[3]),
				    keep(past, batch, record));
		break;
	case TRACERD_USABLE_SIZE:
		grow(g_hash_table_lookup(past->blocks,
					 key_of(batch, fields[0], TRACERD_FAMILY_MALLOC)),
		     fields[1]);
		break;
	case TRACERD_FREE:
		take_free(past, batch, record);
		break;
	case TRACERD_ALLOCATOR_ENTER:
	case TRACERD_ALLOCATOR_LEAVE:
		if (g_hash_table_steal_extended(past->brackets, KEY(batch->thread), NULL, &bracket))
			drop(past, bracket);
		if (record->kind == TRACERD_ALLOCATOR_ENTER)
			g_hash_table_insert(past->brackets, KEY(batch->thread),
					    keep(past, batch, record));
		break;
	case TRACERD_OFFLOAD_CALL:
	case TRACERD_OFFLOAD_RETURN:
		let_pass(past, keep(past, batch, record), NULL);
		break;
	default:
		if (is_layout_event(record->kind) || record->kind == TRACERD_CRASH ||
		    record->kind == TRACERD_HEAP_SCAN ||
		    (record->kind == TRACERD_LOSS && fields[0] == TRACERD_LOSS_UNTRACED_CODE))
			keep(past, batch, record);
		break;
	}
}

void past_events_take(struct past_events *past, const struct tracerd_batch *batch)
{
	FOR_EACH_RECORD (record, batch)
		take_event(past, batch, record);
}

static int compare_threads(const void *left, const void *right)
{
	return COMPARE((*(const struct past_event *const *)left)->thread,
		       (*(const struct past_event *const *)right)->thread);
}

bool past_events_write(const struct past_events *past, struct trace_file *file, GError **error)
{
	g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(past->all.length);

	for (const GList *link = past->all.head; link; link = link->next)
		g_ptr_array_add(sorted, link->data);
	g_ptr_array_sort(sorted, compare_threads);

	const struct past_event *const *events = (const void *)sorted->pdata;

	for (size_t first = 0, end = 0; first < sorted->len; first = end) {
		for (size_t bytes = 0;
		     end < sorted->len && events[end]->thread == events[first]->thread &&
		     bytes < CHUNK_BYTES;
		     end++)
			bytes += sizeof(**events) + events[end]->field_count * sizeof(uint64_t) +
				 events[end]->data_size;
		if (!trace_file_events(file, events + first, end - first, error))
			return false;
	}
	return true;
}
