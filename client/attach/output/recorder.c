#include "client/attach/output/recorder.h"

#include "common/cleanup.h"

static void follow(void *context, struct tracerd_reader *reader,
		   G_GNUC_UNUSED struct program *program)
{
	const struct tracerd_batch *batch;

	while (tracerd_reader_next(reader, &batch) == TRACERD_OK)
		past_events_take(context, batch);
}

bool flight_recorder_start(struct flight_recorder *recorder, uint64_t limit, GError **error)
{
	*recorder = (struct flight_recorder){
		.live = {TRACERD_WANT_EVENTS, follow, .context = &recorder->past}, .fd = -1};
	past_events_init(&recorder->past);
	if (!live_reader_start(&recorder->live, &recorder->fd, error)) {
		close_fd(&recorder->fd);
		past_events_clear(&recorder->past);
		return false;
	}
	recorder->dropped = trace_file_new(recorder->fd, 0);
	recorder->limit = limit;
	return true;
}

static void drop_oldest(struct flight_recorder *recorder)
{
	g_autoptr(GBytes) chunk = g_queue_pop_head(&recorder->chunks);
	size_t size;
	const void *bytes = g_bytes_get_data(chunk, &size);
	struct trace_piece piece = trace_piece_of(recorder->dropped, bytes, size);

	recorder->size -= size;
	if (piece.kind == PIECE_RECORDS)
		recorder->dropped_until = MAX(recorder->dropped_until, MAX(piece.last_time, 1));
	trace_file_write(recorder->dropped, bytes, size, NULL);
}

bool flight_recorder_write(struct flight_recorder *recorder, struct trace_file *file,
			   const void *bytes, size_t size, GError **error)
{
	struct trace_piece piece = trace_piece_of(file, bytes, size);

	if (piece.kind == PIECE_FOOTER)
		return flight_recorder_finish(recorder, file, error) &&
		       trace_file_write(file, bytes, size, error);
	if (piece.kind == PIECE_LASTING) {
		trace_file_write(recorder->dropped, bytes, size, NULL);
		return trace_file_write(file, bytes, size, error);
	}
	g_queue_push_tail(&recorder->chunks, g_bytes_new(bytes, size));
	recorder->size += size;
	/* A crash's own chunk is followed by small ones, so the limit is a least size. */
	while (recorder->size - g_bytes_get_size(g_queue_peek_head(&recorder->chunks)) >=
	       recorder->limit)
		drop_oldest(recorder);
	return true;
}

static uint64_t first_kept_time(const struct flight_recorder *recorder)
{
	uint64_t first = UINT64_MAX;

	for (const GList *link = recorder->chunks.head; link; link = link->next) {
		struct trace_piece piece =
			trace_piece_of(recorder->dropped, g_bytes_get_data(link->data, NULL),
				       g_bytes_get_size(link->data));

		if (piece.kind == PIECE_RECORDS)
			first = MIN(first, piece.first_time);
	}
	return first;
}

bool flight_recorder_finish(struct flight_recorder *recorder, struct trace_file *file,
			    GError **error)
{
	if (!recorder->limit)
		return true;
	recorder->limit = 0;
	recorder->past.kept_from = first_kept_time(recorder);
	g_clear_pointer(&recorder->dropped, trace_file_free);
	close_fd(&recorder->fd);
	live_reader_wait(&recorder->live, NULL);

	bool is_fine = !recorder->dropped_until ||
		       (trace_file_note(file, TRACERD_NOTE_DROPPED, 0, &recorder->dropped_until,
					sizeof(uint64_t), error) &&
			past_events_write(&recorder->past, file, error));

	for (GBytes *chunk; (chunk = g_queue_pop_head(&recorder->chunks)); g_bytes_unref(chunk))
		is_fine = is_fine && trace_file_write(file, g_bytes_get_data(chunk, NULL),
						      g_bytes_get_size(chunk), error);
	past_events_clear(&recorder->past);
	return is_fine;
}
