#include "proto/write/shared.h"

#define MAX_ROUND_SIZE (32 << 20)
/* Smaller rounds would fill the file with chunk headers. */
#define MIN_ROUND_SIZE 1024
#define NS_PER_SECOND 1000000000

struct writer *writer_new(writer_sink *sink, void *context)
{
	struct writer *writer = g_new0(struct writer, 1);

	g_mutex_init(&writer->lock);
	queue_init(&writer->queue, sink, context);
	dictionary_init(&writer->dictionary, &writer->queue);
	writer->round_end = writer->round_size = MAX_ROUND_SIZE;
	return writer;
}

void writer_free(struct writer *writer)
{
	if (!writer)
		return;
	queue_fail(&writer->queue, g_error_new_literal(G_FILE_ERROR, G_FILE_ERROR_FAILED, "freed"));
	while (writer->streams.head)
		stream_close(writer->streams.head->data);
	dictionary_clear(&writer->dictionary);
	queue_clear(&writer->queue);
	g_mutex_clear(&writer->lock);
	g_free(writer);
}

static uint64_t bytes_so_far(const struct writer *writer)
{
	return writer->record_bytes + writer->dictionary.size;
}

/* Called with the lock. Compression only shrinks, so a round no larger than the room will fit. */
static void start_round(struct writer *writer)
{
	uint64_t size = MAX_ROUND_SIZE;

	if (writer->limit) {
		uint64_t room = output_room(queue_borrow_output(&writer->queue));

		queue_return_output(&writer->queue, NULL);
		size = CLAMP(room - room / 4, MIN_ROUND_SIZE, MAX_ROUND_SIZE);
	}
	writer->round_size = size;
	writer->round_end = bytes_so_far(writer) + size;
}

/* Called with the lock. */
static void end_round(struct writer *writer)
{
	dictionary_flush(&writer->dictionary);
	for (const GList *link = writer->streams.head; link; link = link->next)
		stream_flush(link->data);
	queue_throttle(&writer->queue);
}

void writer_pace(struct writer *writer)
{
	if (bytes_so_far(writer) < writer->round_end)
		return;
	LOCK_UNTIL_RETURN(&writer->lock);
	if (bytes_so_far(writer) >= writer->round_end) {
		end_round(writer);
		start_round(writer);
	}
}

static json_t *copy_members(const json_t *object)
{
	return json_is_object(object) ? json_deep_copy(object) : json_object();
}

void writer_start(struct writer *writer, const json_t *header, const struct writer_clock *clock)
{
	g_autoptr(json_t) members = copy_members(header);
	GError *error = NULL;

	writer->start_ticks = clock->start_ticks;
	writer->tick_ns = ((uint64_t)NS_PER_SECOND << 32) / MAX(clock->ticks_per_second, 1);
	if (!json_object_get(members, "architecture"))
		json_object_set_new(members, "architecture", json_string(TRACE_ARCHITECTURE));
	json_object_set_new(members, "start_unix_ns", json_integer(clock->start_unix_ns));
	json_object_set_new(members, "writer", json_string("tracerd " TRACERD_VERSION));

	g_autofree char *text = json_dumps(members, JSON_COMPACT);
	struct draft *draft = draft_new(CHUNK_HEADER, 1);
	struct output *output = queue_borrow_output(&writer->queue);

	if (!writer_failed(writer))
		output_preamble(output, &error);
	queue_return_output(&writer->queue, error);

	g_byte_array_append(draft->sections[0], (const uint8_t *)text, strlen(text));
	queue_push(&writer->queue, draft);
	/* The header tells the client that tracing has begun, so wait until it is out. */
	writer_limit_size(writer, writer->limit);
}

bool writer_finish(struct writer *writer, const json_t *footer, GError **error)
{
	LOCK_UNTIL_RETURN(&writer->lock);
	g_autoptr(json_t) members = copy_members(footer);
	GError *failure = NULL;

	end_round(writer);

	struct output *output = queue_borrow_output(&writer->queue);

	if (!writer_failed(writer))
		output_footer(output, members, &failure);
	writer->instructions = output->totals.instructions;
	writer->lost = output->totals.lost;
	writer->threads = output->totals.threads;
	queue_return_output(&writer->queue, failure);

	if (writer_failed(writer))
		g_propagate_error(error, g_error_copy(writer->queue.error));
	return !writer_failed(writer);
}

bool writer_failed(const struct writer *writer)
{
	return writer->queue.error != NULL;
}

struct writer_totals writer_totals(const struct writer *writer)
{
	return (struct writer_totals){
		.instructions = writer->instructions,
		.lost = writer->lost,
		.threads = writer->threads,
		.bytes = writer->queue.bytes_out,
	};
}

void writer_limit_size(struct writer *writer, uint64_t bytes)
{
	LOCK_UNTIL_RETURN(&writer->lock);

	writer->limit = bytes;
	queue_borrow_output(&writer->queue)->limit = bytes;
	queue_return_output(&writer->queue, NULL);
	start_round(writer);
}

bool writer_is_full(const struct writer *writer)
{
	return writer->queue.dropped;
}

void writer_note(struct writer *writer, uint32_t type, uint64_t id, const void *bytes, size_t size)
{
	dictionary_add_note(&writer->dictionary, type, id, bytes, size);
	writer_pace(writer);
}

void writer_watermark(struct writer *writer, uint64_t ticks)
{
	LOCK_UNTIL_RETURN(&writer->lock);
	struct draft *draft = draft_new(CHUNK_WATERMARK, 0);

	/* Set first: a chunk that opens behind the flush must not start before it. */
	writer->watermark = MAX(writer->watermark, writer_time(writer, ticks));
	end_round(writer);
	draft->header.first_time = draft->header.last_time = writer->watermark;
	queue_push(&writer->queue, draft);
	start_round(writer);
}

void writer_await_sink(struct writer *writer)
{
	queue_borrow_output(&writer->queue);
	queue_return_output(&writer->queue, NULL);
}
