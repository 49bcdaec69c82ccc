#include "proto/write/encoder.h"
#include "proto/write/shared.h"

/* A chunk ends at either. Larger ones compress better; smaller ones are finer units of work. */
#define CHUNK_TARGET_SIZE (2 << 20)
#define CHUNK_TARGET_WORDS (16 << 20)
/* Few enough that a chunk can still count its runs and instructions. */
#define MOST_REPEATS (1 << 20)
/* Each entry of the predictors' tables should have this many words to learn from. */
#define WORDS_PER_ENTRY_BITS 4
#define FIRST_TABLE_BITS 11
/* With more open chunks than this, the tables of further ones shrink. */
#define FULL_SIZE_CHUNKS 8

struct moment {
	uint64_t time;
	uint32_t cpu;
};

/* The chunk that a stream is filling. */
struct open_chunk {
	struct draft *draft;
	struct encoder encoder;
	uint64_t words, max_words;
	uint64_t runs, runs_at_mark;
	uint64_t first_window;
	uint32_t first_cpu, cpu;
	size_t size; /* as last added to the writer's count */
};

struct stream {
	struct writer *writer;
	GList link;
	uint32_t thread, tid;
	GMutex lock;	   /* the end of a round flushes from any thread */
	struct moment now; /* reaches the chunk only when a record follows */
	uint64_t window;
	/* For the next chunk, which is likely to be much like the last. */
	unsigned table_bits;
	uint32_t section_sizes[SECTION_COUNT];
	struct open_chunk chunk;
};

struct stream *stream_open(struct writer *writer, uint32_t pid, uint32_t tid, uint32_t space,
			   uint64_t ticks)
{
	return stream_open_numbered(writer, writer_number_thread(writer, pid, tid, space), tid,
				    ticks);
}

struct stream *stream_open_numbered(struct writer *writer, uint32_t thread, uint32_t tid,
				    uint64_t ticks)
{
	struct stream *stream = g_new0(struct stream, 1);

	g_mutex_init(&stream->lock);
	stream->writer = writer;
	stream->link.data = stream;
	stream->tid = tid;
	stream->thread = thread;
	stream->now = (struct moment){.time = writer_time(writer, ticks), .cpu = UINT32_MAX};
	stream->window = writer->window;
	stream->table_bits = FIRST_TABLE_BITS;
	writer->threads++;

	g_mutex_lock(&writer->lock);
	g_queue_push_tail_link(&writer->streams, &stream->link);
	g_mutex_unlock(&writer->lock);
	return stream;
}

static void open_chunk(struct stream *stream)
{
	struct open_chunk *chunk = &stream->chunk;
	unsigned crowd = stream->writer->open_chunks++ / FULL_SIZE_CHUNKS;
	int affordable = TABLE_MAX_BITS - (crowd ? (int)g_bit_storage(crowd) : 0);

	chunk->draft = draft_new(CHUNK_RECORDS, SECTION_COUNT);
	for (size_t i = 0; i < SECTION_COUNT && !crowd; i++)
		bytes_reserve(chunk->draft->sections[i],
			      stream->section_sizes[i] + stream->section_sizes[i] / 4);
	chunk->draft->header.thread = stream->thread;
	chunk->draft->header.tid = stream->tid;
	chunk->encoder.table_bits = CLAMP(affordable, TABLE_MIN_BITS, (int)stream->table_bits);
	/* A thread starts with small tables, which it leaves behind if it proves to be busy. */
	chunk->max_words = (int)stream->table_bits < affordable
				   ? UINT64_C(4) << (stream->table_bits + WORDS_PER_ENTRY_BITS)
				   : CHUNK_TARGET_WORDS;
}

static void close_chunk(struct stream *stream)
{
	struct open_chunk *chunk = &stream->chunk;
	struct writer *writer = stream->writer;
	int fitting_bits = (int)g_bit_storage(chunk->words) - WORDS_PER_ENTRY_BITS + 1;

	if (!chunk->draft)
		return;
	if (chunk->size) {
		for (size_t i = 0; i < SECTION_COUNT; i++)
			stream->section_sizes[i] = chunk->draft->sections[i]->len;
		chunk->draft->header.last_window = stream->window;
		draft_set_state(chunk->draft, chunk->runs, chunk->encoder.table_bits,
				chunk->first_cpu, chunk->first_window);
		dictionary_flush(&writer->dictionary);
		queue_push(&writer->queue, chunk->draft);
	} else {
		draft_free(chunk->draft);
	}
	stream->table_bits = CLAMP(fitting_bits, FIRST_TABLE_BITS, TABLE_MAX_BITS);
	encoder_clear(&chunk->encoder);
	*chunk = (struct open_chunk){0};
	writer->open_chunks--;
}

void stream_flush(struct stream *stream)
{
	LOCK_UNTIL_RETURN(&stream->lock);
	close_chunk(stream);
}

void stream_close(struct stream *stream)
{
	if (!stream)
		return;

	struct writer *writer = stream->writer;

	/* Under the writer's lock, or a watermark could pass the last chunk. */
	g_mutex_lock(&writer->lock);
	g_queue_unlink(&writer->streams, &stream->link);
	close_chunk(stream);
	g_mutex_unlock(&writer->lock);
	g_mutex_clear(&stream->lock);
	g_free(stream);
	queue_throttle(&writer->queue);
}

/* False if nothing more will reach the file. Otherwise end_update() must follow. */
static bool begin_update(struct stream *stream)
{
	if (writer_failed(stream->writer) || writer_is_full(stream->writer))
		return false;
	g_mutex_lock(&stream->lock);
	if (!stream->chunk.draft)
		open_chunk(stream);
	return true;
}

static void end_update(struct stream *stream, uint64_t instructions, uint64_t lost)
{
	struct open_chunk *chunk = &stream->chunk;
	struct writer *writer = stream->writer;
	size_t size = chunk->size ? draft_size(chunk->draft) : 0;
	bool is_complete = size >= CHUNK_TARGET_SIZE || chunk->words >= chunk->max_words;

	chunk->draft->header.instructions += instructions;
	chunk->draft->header.lost += lost;
	if (instructions)
		writer->instructions += instructions;
	if (lost)
		writer->lost += lost;
	if (size != chunk->size)
		writer->record_bytes += size - chunk->size;
	chunk->size = size;
	if (is_complete)
		close_chunk(stream);
	g_mutex_unlock(&stream->lock);

	if (is_complete)
		queue_throttle(&writer->queue);
	writer_pace(writer);
}

inline void stream_stamp(struct stream *stream, uint64_t ticks, uint32_t cpu)
{
	stream->now.time = MAX(stream->now.time, writer_time(stream->writer, ticks));
	stream->now.cpu = cpu;
}

static uint64_t runs_since_mark(struct open_chunk *chunk)
{
	uint64_t gap = chunk->runs - chunk->runs_at_mark;

	chunk->runs_at_mark = chunk->runs;
	return gap;
}

static void start_records(struct stream *stream)
{
	struct open_chunk *chunk = &stream->chunk;

	stream->now.time = MAX(stream->now.time, stream->writer->watermark);
	chunk->draft->header.first_time = chunk->draft->header.last_time = stream->now.time;
	chunk->first_cpu = chunk->cpu = stream->now.cpu;
	chunk->first_window = stream->window;
	chunk->size = sizeof(chunk->draft->header);
	stream->writer->record_bytes += chunk->size;
}

/* The ends of the two sections that marks of time go to. */
struct mark_room {
	uint8_t *marks, *times;
};

static struct mark_room begin_marks(struct stream *stream, size_t count)
{
	GByteArray **sections = stream->chunk.draft->sections;

	return (struct mark_room){bytes_begin(sections[SECTION_MARKS], count * 3 * VARINT_MAX),
				  bytes_begin(sections[SECTION_TIMES], count * VARINT_MAX)};
}

static void end_marks(struct stream *stream, struct mark_room room)
{
	bytes_end(stream->chunk.draft->sections[SECTION_MARKS], room.marks);
	bytes_end(stream->chunk.draft->sections[SECTION_TIMES], room.times);
}

/* Comes before each record. If it returns true, mark_moment() must follow. */
static inline bool begin_record(struct stream *stream)
{
	if (!stream->chunk.size)
		start_records(stream);
	return stream->now.cpu != stream->chunk.cpu ||
	       stream->now.time != stream->chunk.draft->header.last_time;
}

/* Brings the chunk's time and CPU up to date. */
static inline void mark_moment(struct stream *stream, struct mark_room *room)
{
	struct open_chunk *chunk = &stream->chunk;
	struct chunk_header *header = &chunk->draft->header;
	bool moved = stream->now.cpu != chunk->cpu;

	room->marks = put_varint(room->marks, runs_since_mark(chunk));
	room->marks = put_varint(room->marks, moved ? MARK_TIME_AND_CPU : MARK_TIME);
	if (moved)
		room->marks = put_varint(room->marks, (uint32_t)(stream->now.cpu + 1));
	room->times = put_varint(room->times, stream->now.time - header->last_time);
	header->last_time = stream->now.time;
	chunk->cpu = stream->now.cpu;
}

static inline void count_runs(struct stream *stream, size_t count, struct mark_room *room)
{
	if (count && begin_record(stream))
		mark_moment(stream, room);
	stream->chunk.runs += count;
}

static void begin_event(struct stream *stream)
{
	if (!begin_record(stream))
		return;

	struct mark_room room = begin_marks(stream, 1);

	mark_moment(stream, &room);
	end_marks(stream, room);
}

static void add_slice(struct stream *stream, struct slice *slice)
{
	struct mark_room room = begin_marks(stream, slice->stamp_count + 1);
	size_t done = 0;

	for (size_t i = 0; i < slice->stamp_count; i++) {
		const struct slice_stamp *stamp = &slice->stamps[i];

		count_runs(stream, stamp->runs_before - done, &room);
		done = stamp->runs_before;
		stream_stamp(stream, stamp->ticks, stamp->cpu);
	}
	count_runs(stream, slice->runs - done, &room);
	end_marks(stream, room);
	if (slice->runs)
		encoder_add(&stream->chunk.encoder, slice, stream->chunk.draft);
}

size_t stream_take(struct stream *stream, const uint64_t *words, size_t count)
{
	struct writer *writer = stream->writer;
	struct slice slice;
	size_t left = count;

	for (bool valid = true; valid && left;) {
		/* A word can bring a whole block into the file, so short rounds take few. */
		size_t limit = MIN(writer->round_size / 256, SLICE_WORDS);

		if (!begin_update(stream))
			return count;
		encoder_start_slice(&stream->chunk.encoder, &slice, words);
		valid = slice_parse(&slice, &writer->dictionary, left, limit);
		add_slice(stream, &slice);
		stream->chunk.words += slice.next - words;
		end_update(stream, slice_instructions(&slice), slice.lost);
		left -= slice.next - words;
		words = slice.next;
	}
	return count - left;
}

bool stream_repeat(struct stream *stream, const uint64_t *run, const uint64_t *strides,
		   uint32_t times)
{
	struct path_view view = dictionary_paths(&stream->writer->dictionary);
	struct open_chunk *chunk = &stream->chunk;

	if (!path_view_has(view, run[0]) || times > MOST_REPEATS)
		return false;
	if (!begin_update(stream))
		return true;

	uint64_t entry = view.entries[run_path(run[0])];
	bool is_predicted = encoder_repeat(&chunk->encoder, entry, run + 1, strides, times);

	if (is_predicted) {
		begin_event(stream);
		chunk->runs += times;
		chunk->words += (uint64_t)times * (1 + run_values(entry));
	}
	end_update(stream, is_predicted ? (uint64_t)times * path_length(entry) : 0, 0);
	return is_predicted;
}

bool stream_append_tail(struct stream *stream, const uint64_t *run, unsigned skip)
{
	uint64_t words[1 + BLOCK_MAX_VALUES] = {read_once(run)};
	unsigned values = run_values(words[0]);
	int length = writer_run_length(stream->writer, words[0]);

	if (length < 0 || skip > (unsigned)length)
		return false;
	if (skip && skip == (unsigned)length)
		return true;
	for (unsigned i = 1; i <= values; i++)
		words[i] = run[i];
	if (skip)
		words[0] = run_word(
			dictionary_add_tail(&stream->writer->dictionary, run_path(words[0]), skip),
			values);
	return stream_append(stream, words, 1 + values);
}

void stream_advance(struct stream *stream, uint64_t ticks)
{
	stream_stamp(stream, ticks, stream->now.cpu);
}

void stream_event(struct stream *stream, enum tracerd_kind kind, const uint64_t *fields,
		  size_t field_count, const void *data, size_t data_size)
{
	if (kind < TRACERD_THREAD_START || field_count > TRACERD_EVENT_FIELDS ||
	    data_size > DATA_MAX_SIZE)
		queue_fail(&stream->writer->queue,
			   g_error_new(G_FILE_ERROR, G_FILE_ERROR_INVAL,
				       "an event of kind %d does not fit in the trace", kind));
	if (!begin_update(stream))
		return;
	begin_event(stream);
	draft_add_event(stream->chunk.draft, runs_since_mark(&stream->chunk), kind, fields,
			field_count, data, data_size);
	if (kind == TRACERD_WINDOW_START)
		stream->writer->window = stream->window = field_count ? fields[0] : 0;
	end_update(stream, 0, kind == TRACERD_LOSS && field_count > 1 ? fields[1] : 0);
}

void stream_events(struct stream *stream, const struct timed_event *events, size_t count)
{
	if (!count || !begin_update(stream))
		return;
	for (const struct timed_event *event = events; event < events + count; event++) {
		stream_advance(stream, event->ticks);
		begin_event(stream);
		draft_add_event(stream->chunk.draft, runs_since_mark(&stream->chunk), event->kind,
				event->fields, G_N_ELEMENTS(event->fields), NULL, 0);
	}
	end_update(stream, 0, 0);
}
