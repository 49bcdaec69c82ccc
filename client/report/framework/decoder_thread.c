#include "client/report/framework/decoder_thread.h"

#include "client/common/memory.h"
#include "proto/reader.h"

/* Waking a thread takes microseconds, so a parcel must be much more work than that. */
#define PARCEL_BYTES (1 << 20)
#define PARCELS 4

/* Batches one after another. Each is followed by its records, values and events. */
struct parcel {
	char *bytes;
	size_t capacity, used;
	uint64_t position;
	enum tracerd_status status; /* of the call after its last batch */
};

struct packed_batch {
	struct tracerd_batch batch;
	size_t size;
};

struct ahead {
	struct tracerd_reader *reader;
	bool with_runs;
	GThread *thread;
	struct parcel parcels[PARCELS];
	GAsyncQueue *full, *empty;
	_Atomic bool is_cancelled;

	struct parcel *filling; /* the thread's */
	struct parcel *in_hand; /* the caller's */
	size_t taken;
};

static size_t padded(size_t size)
{
	return (size + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
}

static void *append(struct parcel *parcel, const void *from, size_t size)
{
	void *to = memcpy(parcel->bytes + parcel->used, from, size);

	parcel->used += padded(size);
	return to;
}

static void send_parcel(struct ahead *ahead)
{
	g_async_queue_push(ahead->full, ahead->filling);
	ahead->filling = g_async_queue_pop(ahead->empty);
}

/* The caller gives a parcel back only when it asks for more. So once we have all, it is idle. */
static void wait_for_caller(void *context)
{
	struct ahead *ahead = context;
	struct parcel *others[PARCELS - 1];

	if (ahead->filling->used)
		send_parcel(ahead);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		others[i] = g_async_queue_pop(ahead->empty);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		g_async_queue_push(ahead->empty, others[i]);
}

static size_t size_of_events(const struct tracerd_batch *batch)
{
	size_t size = 0;

	for (size_t i = 0; batch->events && i < batch->count; i++)
		if (batch->records[i].kind >= TRACERD_THREAD_START)
			size += sizeof(struct tracerd_event) +
				padded(batch->records[i].event->data_size + 1);
	return size;
}

static void pack_events(struct parcel *parcel, struct tracerd_record *records, size_t count)
{
	for (struct tracerd_record *record = records; record < records + count; record++) {
		if (record->kind < TRACERD_THREAD_START)
			continue;

		struct tracerd_event *event = append(parcel, record->event, sizeof(*event));

		event->data = append(parcel, event->data, event->data_size + 1);
		record->event = event;
	}
}

static void pack_values(struct parcel *parcel, struct tracerd_record *records, size_t count,
			const uint64_t *values, size_t size)
{
	uintptr_t moved = (uintptr_t)append(parcel, values, size) - (uintptr_t)values;

	for (struct tracerd_record *record = records; record < records + count; record++)
		if (G_LIKELY(record->kind == TRACERD_BLOCK))
			record->address += moved;
}

static void pack(struct ahead *ahead, const struct tracerd_batch *batch)
{
	size_t value_count = 0;
	const uint64_t *values = ahead->with_runs ? batch_values(batch, &value_count) : NULL;
	size_t records_size = batch->count * sizeof(*batch->records);
	size_t size = sizeof(struct packed_batch) + records_size + value_count * sizeof(*values) +
		      size_of_events(batch);

	if (ahead->filling->used && ahead->filling->used + size > ahead->filling->capacity)
		send_parcel(ahead);

	struct parcel *parcel = ahead->filling;

	if (size > parcel->capacity) {
		parcel->capacity = MAX(size, PARCEL_BYTES);
		parcel->bytes = memory_resize(parcel->bytes, parcel->capacity, 1, "reading ahead");
	}

	struct packed_batch *packed =
		append(parcel, &(struct packed_batch){*batch, size}, sizeof(*packed));
	struct tracerd_record *records = append(parcel, batch->records, records_size);

	packed->batch.records = records;
	if (values)
		pack_values(parcel, records, batch->count, values, value_count * sizeof(*values));
	if (batch->events)
		pack_events(parcel, records, batch->count);
	parcel->position = tracerd_reader_position(ahead->reader);
}

static void *read_ahead(void *context)
{
	struct ahead *ahead = context;
	const struct tracerd_batch *batch = NULL;
	enum tracerd_status status = TRACERD_END;

	while (!ahead->is_cancelled &&
	       (status = tracerd_reader_next(ahead->reader, &batch)) == TRACERD_OK)
		pack(ahead, batch);
	ahead->filling->status = status == TRACERD_OK ? TRACERD_END : status;
	g_async_queue_push(ahead->full, ahead->filling);
	return NULL;
}

static void release(struct ahead *ahead)
{
	reader_set_guard(ahead->reader, NULL, NULL);
	for (size_t i = 0; i < PARCELS; i++)
		g_free(ahead->parcels[i].bytes);
	g_async_queue_unref(ahead->full);
	g_async_queue_unref(ahead->empty);
	g_free(ahead);
}

struct ahead *ahead_new(struct tracerd_reader *reader, bool with_runs)
{
	struct ahead *ahead = g_new0(struct ahead, 1);

	ahead->reader = reader;
	ahead->with_runs = with_runs;
	ahead->full = g_async_queue_new();
	ahead->empty = g_async_queue_new();
	ahead->filling = &ahead->parcels[0];
	ahead->in_hand = &ahead->parcels[1];
	for (size_t i = 2; i < PARCELS; i++)
		g_async_queue_push(ahead->empty, &ahead->parcels[i]);
	reader_set_guard(reader, wait_for_caller, ahead);
	ahead->thread = g_thread_try_new("reader", read_ahead, ahead, NULL);
	if (ahead->thread)
		return ahead;
	release(ahead);
	return NULL;
}

static void exchange_parcel(struct ahead *ahead)
{
	ahead->in_hand->used = ahead->taken = 0;
	g_async_queue_push(ahead->empty, ahead->in_hand);
	ahead->in_hand = g_async_queue_pop(ahead->full);
}

void ahead_free(struct ahead *ahead)
{
	if (!ahead)
		return;
	ahead->is_cancelled = true;
	while (ahead->in_hand->status == TRACERD_OK)
		exchange_parcel(ahead);
	g_thread_join(ahead->thread);
	release(ahead);
}

enum tracerd_status ahead_next(struct ahead *ahead, const struct tracerd_batch **batch,
			       uint64_t *position)
{
	while (ahead->taken == ahead->in_hand->used) {
		if (ahead->in_hand->status != TRACERD_OK)
			return ahead->in_hand->status;
		exchange_parcel(ahead);
	}

	const struct packed_batch *packed = (void *)(ahead->in_hand->bytes + ahead->taken);

	ahead->taken += packed->size;
	*batch = &packed->batch;
	*position = ahead->in_hand->position;
	return TRACERD_OK;
}
