#include "client/report/analyses/cut/copy.h"

#include "client/report/framework/output.h"
#include "proto/events.h"
#include "proto/file.h"
#include "proto/reader.h"

#define NS_PER_SECOND 1000000000
#define WATERMARK_NS (NS_PER_SECOND / 2)
#define BUFFER_WORDS 4096

struct held_event {
	enum tracerd_kind kind;
	struct tracerd_event event;
	uint8_t data[];
};

struct thread {
	struct stream *stream;
	GQueue held;
	uint64_t window; /* as the copy has it */
};

struct copied_block {
	uint64_t first_path;
	uint8_t values_end[BLOCK_MAX_INSTRUCTIONS];
};

struct copy {
	const struct trace *trace;
	struct trace_file *file;
	struct writer *writer;
	struct dense threads, blocks;
	struct dense held_by_space; /* GQueue */
	uint32_t mappings;
	size_t notes;
	uint64_t window, watermark;

	/* Runs that are yet to be appended to `stream`, all of one time. */
	struct stream *stream;
	uint64_t time;
	uint32_t cpu;
	size_t word_count;
	uint64_t words[BUFFER_WORDS];
};

struct copy *copy_new(const struct trace *trace, int fd)
{
	struct copy *copy = SCOPE_NEW(struct copy, 1);
	g_autoptr(json_t) header = json_copy(trace->header);
	const struct writer_clock clock = {
		.ticks_per_second = NS_PER_SECOND,
		.start_unix_ns = json_count_at(header, "start_unix_ns"),
	};

	copy->trace = trace;
	copy->file = trace_file_new(fd, 0);
	copy->writer = writer_new(trace_file_write, copy->file);
	json_object_set_new(header, "cut", json_true());
	writer_start(copy->writer, header, &clock);
	return copy;
}

void copy_close(struct copy *copy)
{
	for (size_t i = 0; i < copy->threads.count; i++)
		g_queue_clear_full(&DENSE_AT(&copy->threads, struct thread, i)->held, g_free);
	for (size_t i = 0; i < copy->held_by_space.count; i++)
		g_queue_clear_full(DENSE_AT(&copy->held_by_space, GQueue, i), g_free);
	writer_free(copy->writer);
	trace_file_free(copy->file);
}

/* All mappings are copied, in order, so that events and notes keep their ids. */
static void copy_definitions(struct copy *copy)
{
	const struct tracerd_reader *reader = copy->trace->reader;
	const struct tracerd_mapping *mapping;

	while ((mapping = tracerd_reader_mapping(reader, copy->mappings + 1)))
		copy->mappings = writer_define_mapping(copy->writer, mapping);
	for (const struct note *note; (note = reader_note_at(reader, copy->notes)); copy->notes++)
		writer_note(copy->writer, note->type, note->id, note->bytes, note->size);
}

static void flush_runs(struct copy *copy)
{
	if (copy->word_count)
		stream_append(copy->stream, copy->words, copy->word_count);
	copy->word_count = 0;
}

static void end_thread(struct copy *copy, struct thread *thread)
{
	if (copy->stream == thread->stream)
		copy->stream = NULL;
	stream_close(g_steal_pointer(&thread->stream));
}

static void write_event(struct copy *copy, struct thread *thread, enum tracerd_kind kind,
			const struct tracerd_event *event)
{
	flush_runs(copy);
	stream_event(thread->stream, kind, event->fields, TRACERD_EVENT_FIELDS, event->data,
		     event->data_size);
	if (kind == TRACERD_WINDOW_START)
		copy->window = thread->window = event->fields[0];
}

static void write_held(struct copy *copy, struct thread *thread, GQueue *queue)
{
	for (struct held_event *held; (held = g_queue_pop_head(queue)); g_free(held))
		write_event(copy, thread, held->kind, &held->event);
}

/* Makes the batch's thread ready for a record of this kind. */
static struct thread *prepare(struct copy *copy, const struct tracerd_batch *batch, unsigned kind)
{
	struct thread *thread = DENSE_AT(&copy->threads, struct thread, batch->thread);
	GQueue *layout = DENSE_AT(&copy->held_by_space, GQueue, batch->space);

	if (!thread->stream) {
		thread->stream = stream_open(copy->writer, batch->pid, batch->tid, batch->space,
					     batch->time);
		thread->window = copy->window;
	}
	if (thread->stream != copy->stream || batch->time != copy->time ||
	    batch->cpu != copy->cpu) {
		flush_runs(copy);
		copy_definitions(copy);
		if (batch->time - copy->watermark >= WATERMARK_NS)
			writer_watermark(copy->writer, copy->watermark = batch->time);
		copy->stream = thread->stream;
		copy->time = batch->time;
		copy->cpu = batch->cpu;
		stream_stamp(copy->stream, copy->time, copy->cpu);
	}
	if (kind == TRACERD_THREAD_START)
		return thread;
	if (thread->held.length || layout->length) {
		copy_definitions(copy);
		write_held(copy, thread, &thread->held);
		write_held(copy, thread, layout);
	}
	if (thread->window != batch->window && kind != TRACERD_WINDOW_START)
		write_event(copy, thread, TRACERD_WINDOW_START,
			    &(struct tracerd_event){.fields = {batch->window}});
	return thread;
}

static const struct copied_block *copy_block(struct copy *copy,
					     const struct tracerd_block *original)
{
	struct copied_block *copied = DENSE_AT(&copy->blocks, struct copied_block, original->index);
	struct block block;

	if (copied->first_path)
		return copied;
	copy_definitions(copy);
	reader_block(original, &block);
	copied->first_path = writer_define_block(copy->writer, &block);
	for (unsigned i = 0; i < block.count; i++)
		copied->values_end[i] = block.instructions[i].values_end;
	return copied;
}

void copy_run(struct copy *copy, const struct tracerd_batch *batch,
	      const struct tracerd_record *run, unsigned skip, unsigned count)
{
	const struct copied_block *block = copy_block(copy, run->block);
	unsigned last = skip + count - 1, values = block->values_end[last];

	prepare(copy, batch, run->kind);
	if (skip || copy->word_count + 1 + values > BUFFER_WORDS)
		flush_runs(copy);

	uint64_t *words = &copy->words[copy->word_count];

	words[0] = run_word(block->first_path + last, values);
	memcpy(words + 1, record_values(run), values * sizeof(*words));
	if (skip)
		stream_append_tail(copy->stream, words, skip);
	else
		copy->word_count += 1 + values;
}

void copy_event(struct copy *copy, const struct tracerd_batch *batch,
		const struct tracerd_record *event)
{
	struct thread *thread = prepare(copy, batch, event->kind);

	copy_definitions(copy);
	write_event(copy, thread, event->kind, event->event);
	if (event->kind == TRACERD_THREAD_END)
		end_thread(copy, thread);
}

static void hold(GQueue *queue, const struct tracerd_record *record)
{
	const struct tracerd_event *event = record->event;
	struct held_event *held = g_malloc(sizeof(*held) + event->data_size);
	int pc = event_field_index(event_kind(record->kind), FIELD_PC);

	held->kind = record->kind;
	held->event = *event;
	held->event.data = memcpy(held->data, event->data, event->data_size);
	/* The thread will be somewhere else by its first record. */
	if (pc >= 0)
		held->event.fields[pc] = 0;
	g_queue_push_tail(queue, held);
}

void copy_pass_over(struct copy *copy, const struct tracerd_batch *batch,
		    const struct tracerd_record *event)
{
	struct thread *thread = DENSE_AT(&copy->threads, struct thread, batch->thread);
	GQueue *layout = DENSE_AT(&copy->held_by_space, GQueue, batch->space);
	const struct event_kind *kind = event_kind(event->kind);
	enum event_reach reach = kind->reach;

	if (reach == REACH_RANGE)
		reach = event->event->fields[event_field_index(kind, FIELD_SIZE)] ? REACH_SPACE
										  : REACH_THREAD;
	if (event->kind == TRACERD_THREAD_END)
		g_queue_clear_full(&thread->held, g_free);
	else if (reach == REACH_THREAD || reach == REACH_SPACE)
		hold(reach == REACH_SPACE ? layout : &thread->held, event);
}

bool copy_failed(const struct copy *copy)
{
	return writer_failed(copy->writer);
}

bool copy_finish(struct copy *copy, struct writer_totals *totals, GError **error)
{
	g_autoptr(json_t) footer =
		json_pack("{s:s, s:s}", "engine", trace_engine(copy->trace), "end", "cut");

	json_object_set(footer, "fallback", json_at(copy->trace->footer, "fallback"));
	flush_runs(copy);
	copy_definitions(copy);
	FOR_EACH_ITEM (struct thread, thread, copy->threads.items, copy->threads.count) {

		if (!thread->stream)
			continue;
		STREAM_EVENT(thread->stream, TRACERD_THREAD_END, TRACERD_END_DETACHED);
		end_thread(copy, thread);
	}
	if (!writer_finish(copy->writer, footer, error) || !trace_file_finish(copy->file, error))
		return false;
	*totals = writer_totals(copy->writer);
	totals->bytes = trace_file_size(copy->file);
	return true;
}
