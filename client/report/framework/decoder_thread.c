#include "client/report/framework/decoder_thread.h"

#include "client/common/scope.h"
#include "proto/reader.h"

/* Waking a thread takes microseconds, so a buffer must be much more work than that. */
#define BUFFER_BYTES (1 << 20)
#define BUFFERS 4

/* Batches one after another. Each is followed by its records, values and events. */
struct buffer {
	char *bytes;
	size_t capacity, used;
	uint64_t position;
	enum tracerd_status status; /* of the call after its last batch */
};

struct packed_batch {
	struct tracerd_batch batch;
	size_t size;
};

struct decoder_thread {
	struct tracerd_reader *reader;
	bool with_runs;
	GThread *thread;
	struct buffer buffers[BUFFERS];
	GAsyncQueue *full, *empty;
	_Atomic bool is_cancelled;

	struct buffer *filling; /* the thread's */
	struct buffer *in_hand; /* the caller's */
	size_t taken;
};

static size_t padded(size_t size)
{
	return (size + sizeof(uint64_t) - 1) & -sizeof(uint64_t);
}

static void *append(struct buffer *buffer, const void *from, size_t size)
{
	void *to = memcpy(buffer->bytes + buffer->used, from, size);

	buffer->used += padded(size);
	return to;
}

static void send_buffer(struct decoder_thread *decoder)
{
	g_async_queue_push(decoder->full, decoder->filling);
	decoder->filling = g_async_queue_pop(decoder->empty);
}

/* The caller gives a buffer back only when it asks for more. So once we have all, it is idle. */
static void wait_for_caller(void *context)
{
	struct decoder_thread *decoder = context;
	struct buffer *others[BUFFERS - 1];

	if (decoder->filling->used)
		send_buffer(decoder);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		others[i] = g_async_queue_pop(decoder->empty);
	for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
		g_async_queue_push(decoder->empty, others[i]);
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

static void pack_events(struct buffer *buffer, struct tracerd_record *records, size_t count)
{
	for (struct tracerd_record *record = records; record < records + count; record++) {
		if (record->kind < TRACERD_THREAD_START)
			continue;

		struct tracerd_event *event = append(buffer, record->event, sizeof(*event));

		event->data = append(buffer, event->data, event->data_size + 1);
		record->event = event;
	}
}

static void pack_values(struct buffer *buffer, struct tracerd_record *records, size_t count,
			const uint64_t *values, size_t size)
{
	uintptr_t moved = (uintptr_t)append(buffer, values, size) - (uintptr_t)values;

	for (struct tracerd_record *record = records; record < records + count; record++)
		if (G_LIKELY(record->kind == TRACERD_BLOCK))
			record->address += moved;
}

static void pack(struct decoder_thread *decoder, const struct tracerd_batch *batch)
{
	size_t value_count = 0;
	const uint64_t *values = decoder->with_runs ? batch_values(batch, &value_count) : NULL;
	size_t records_size = batch->count * sizeof(*batch->records);
	size_t size = sizeof(struct packed_batch) + records_size + value_count * sizeof(*values) +
		      size_of_events(batch);

	if (decoder->filling->used && decoder->filling->used + size > decoder->filling->capacity)
		send_buffer(decoder);

	struct buffer *buffer = decoder->filling;

	if (size > buffer->capacity) {
		buffer->capacity = MAX(size, BUFFER_BYTES);
		buffer->bytes =
			memory_resize(buffer->bytes, buffer->capacity, 1, "decoded records");
	}

	struct packed_batch *packed =
		append(buffer, &(struct packed_batch){*batch, size}, sizeof(*packed));
	struct tracerd_record *records = append(buffer, batch->records, records_size);

	packed->batch.records = records;
	if (values)
		pack_values(buffer, records, batch->count, values, value_count * sizeof(*values));
	if (batch->events)
		pack_events(buffer, records, batch->count);
	buffer->position = tracerd_reader_position(decoder->reader);
}

static void *decode(void *context)
{
	struct decoder_thread *decoder = context;
	const struct tracerd_batch *batch = NULL;
	enum tracerd_status status = TRACERD_END;

	while (!decoder->is_cancelled &&
	       (status = tracerd_reader_next(decoder->reader, &batch)) == TRACERD_OK)
		pack(decoder, batch);
	decoder->filling->status = status == TRACERD_OK ? TRACERD_END : status;
	g_async_queue_push(decoder->full, decoder->filling);
	return NULL;
}

static void exchange_buffer(struct decoder_thread *decoder)
{
	decoder->in_hand->used = decoder->taken = 0;
	g_async_queue_push(decoder->empty, decoder->in_hand);
	decoder->in_hand = g_async_queue_pop(decoder->full);
}

static void stop(struct decoder_thread *decoder)
{
	decoder->is_cancelled = true;
	while (decoder->in_hand->status == TRACERD_OK)
		exchange_buffer(decoder);
	g_thread_join(decoder->thread);
	reader_set_guard(decoder->reader, NULL, NULL);
	for (size_t i = 0; i < BUFFERS; i++)
		g_free(decoder->buffers[i].bytes);
}

struct decoder_thread *decoder_thread_start(struct tracerd_reader *reader, bool with_runs)
{
	struct decoder_thread *decoder = SCOPE_NEW(struct decoder_thread, 1);

	decoder->reader = reader;
	decoder->with_runs = with_runs;
	decoder->full = OWNED(g_async_queue_new(), g_async_queue_unref);
	decoder->empty = OWNED(g_async_queue_new(), g_async_queue_unref);
	decoder->filling = &decoder->buffers[0];
	decoder->in_hand = &decoder->buffers[1];
	for (size_t i = 2; i < BUFFERS; i++)
		g_async_queue_push(decoder->empty, &decoder->buffers[i]);
	reader_set_guard(reader, wait_for_caller, decoder);
	decoder->thread = g_thread_try_new("reader", decode, decoder, NULL);
	if (decoder->thread)
		return OWNED(decoder, stop);
	reader_set_guard(reader, NULL, NULL);
	return NULL;
}

enum tracerd_status decoder_thread_next(struct decoder_thread *decoder,
					const struct tracerd_batch **batch, uint64_t *position)
{
	while (decoder->taken == decoder->in_hand->used) {
		if (decoder->in_hand->status != TRACERD_OK)
			return decoder->in_hand->status;
		exchange_buffer(decoder);
	}

	const struct packed_batch *packed = (void *)(decoder->in_hand->bytes + decoder->taken);

	decoder->taken += packed->size;
	*batch = &packed->batch;
	*position = decoder->in_hand->position;
	return TRACERD_OK;
}
