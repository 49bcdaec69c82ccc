#include "proto/write/output.h"

#include "proto/format/predict.h"

/* Kept free under a size limit: for the footer and the frames of the index, and for each thread. */
#define FOOTER_RESERVE 1024
#define THREAD_END_RESERVE 128
#define INDEX_CHUNK_SIZE (16 << 20)

void output_init(struct output *output, writer_sink *sink, void *context, bool indexed)
{
	*output = (struct output){
		.sink = sink,
		.context = context,
		.index = indexed ? g_byte_array_new() : NULL,
		.open_threads = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.ended_threads = g_hash_table_new(NULL, NULL),
	};
}

void output_clear(struct output *output)
{
	g_clear_pointer(&output->index, g_byte_array_unref);
	g_clear_pointer(&output->open_threads, g_hash_table_unref);
	g_clear_pointer(&output->ended_threads, g_hash_table_unref);
}

uint64_t output_room(const struct output *output)
{
	uint64_t used = output->totals.bytes + output->index_size + FOOTER_RESERVE +
			(uint64_t)g_hash_table_size(output->open_threads) * THREAD_END_RESERVE;

	if (!output->limit)
		return UINT64_MAX;
	return output->dropped || used > output->limit ? 0 : output->limit - used;
}

static bool emit(struct output *output, const void *bytes, size_t size, GError **error)
{
	if (!output->sink(output->context, bytes, size, error))
		return false;
	output->totals.bytes += size;
	return true;
}

bool output_preamble(struct output *output, GError **error)
{
	struct preamble preamble = {
		.magic = TRACE_MAGIC,
		.version = TRACE_VERSION,
		.flags = output->index ? PREAMBLE_INDEXED : 0,
	};

	return emit(output, &preamble, sizeof(preamble), error);
}

static void count_records(struct output *output, const struct chunk_header *header)
{
	void *thread = GUINT_TO_POINTER(header->thread);

	output->totals.instructions += header->instructions;
	output->totals.lost += header->lost;
	if (g_hash_table_contains(output->ended_threads, thread))
		return;
	if (!g_hash_table_remove(output->open_threads, thread))
		output->totals.threads++;
	if (header->flags & CHUNK_ENDS_THREAD)
		g_hash_table_add(output->ended_threads, thread);
	else
		g_hash_table_insert(output->open_threads, thread,
				    g_memdup2(header, sizeof(*header)));
}

static void count_chunk(struct output *output, const struct chunk_header *header)
{
	if (header->type == CHUNK_RECORDS)
		count_records(output, header);
	if (header->type == CHUNK_WATERMARK)
		output->watermark = header->first_time;
	if (header->type != CHUNK_INDEX && header->type != CHUNK_END) {
		uint8_t entry[INDEX_ENTRY_MAX];
		size_t size = put_index_entry(entry, header) - entry;

		output->index_size += size;
		if (output->index)
			g_byte_array_append(output->index, entry, size);
	}
}

static bool emit_chunk(struct output *output, GByteArray *owned, GError **error)
{
	g_autoptr(GByteArray) chunk = owned;
	struct chunk_header *header = (struct chunk_header *)chunk->data;

	header->check = chunk_header_check(header, output->totals.bytes);
	if (!emit(output, chunk->data, chunk->len, error))
		return false;
	count_chunk(output, header);
	return true;
}

static bool admit(struct output *output, const struct chunk_header *header)
{
	bool fits = header->type == CHUNK_HEADER ||
		    sizeof(*header) + header->size + INDEX_ENTRY_MAX + THREAD_END_RESERVE <=
			    output_room(output);

	output->dropped |= !fits;
	return fits;
}

bool output_chunk(struct output *output, GByteArray *chunk, GError **error)
{
	if (admit(output, (const struct chunk_header *)chunk->data))
		return emit_chunk(output, chunk, error);
	g_byte_array_unref(chunk);
	return true;
}

bool output_parts(struct output *output, struct chunk_header header, const void *payload,
		  GError **error)
{
	if (!admit(output, &header))
		return true;
	header.check = chunk_header_check(&header, output->totals.bytes);
	if (!emit(output, &header, sizeof(header), error) ||
	    !emit(output, payload, header.size, error))
		return false;
	count_chunk(output, &header);
	return true;
}

static bool end_thread(struct output *output, const struct chunk_header *last, GError **error)
{
	struct draft *draft = draft_new(CHUNK_RECORDS, SECTION_MARKS + 1);
	const uint64_t how = TRACERD_END_DETACHED;

	draft->header.thread = last->thread;
	draft->header.tid = last->tid;
	draft->header.first_time = draft->header.last_time =
		MAX(last->last_time, output->watermark);
	draft->header.last_window = last->last_window;
	draft_set_state(draft, 0, TABLE_MIN_BITS, UINT32_MAX, last->last_window);
	draft_add_event(draft, 0, TRACERD_THREAD_END, &how, 1, NULL, 0);
	return emit_chunk(output, draft_pack(draft, NULL), error);
}

bool output_footer(struct output *output, json_t *footer, GError **error)
{
	g_autoptr(GList) cut_short =
		output->dropped ? g_hash_table_get_values(output->open_threads) : NULL;

	for (const GList *thread = cut_short; thread; thread = thread->next)
		if (!end_thread(output, thread->data, error))
			return false;
	if (output->dropped)
		json_object_set_new(footer, "full", json_true());
	json_object_set_new(footer, "instructions", json_integer(output->totals.instructions));
	json_object_set_new(footer, "lost", json_integer(output->totals.lost));
	json_object_set_new(footer, "threads", json_integer(output->totals.threads));

	g_autofree char *text = json_dumps(footer, JSON_COMPACT);

	return emit_chunk(output, plain_chunk(CHUNK_FOOTER, text, strlen(text)), error);
}

void output_rewind(struct output *output, uint64_t size)
{
	struct output old = *output;
	struct span entries = span_of(old.index->data, old.index->len);

	output_init(output, old.sink, old.context, true);
	output->limit = old.limit;
	output->dropped = true;
	output->totals.bytes = sizeof(struct preamble);
	while (span_left(&entries)) {
		struct chunk_header header = take_index_entry(&entries);
		uint64_t end = output->totals.bytes + sizeof(header) + header.size;

		if (header.type == CHUNK_FOOTER || (header.type != CHUNK_HEADER && end > size))
			break;
		output->totals.bytes = end;
		count_chunk(output, &header);
	}
	output_clear(&old);
}

bool output_index(struct output *output, GError **error)
{
	uint64_t offset = output->totals.bytes;
	struct span entries = span_of(output->index->data, output->index->len);

	while (span_left(&entries)) {
		const uint8_t *first = entries.at;

		while (span_left(&entries) && entries.at - first < INDEX_CHUNK_SIZE)
			take_index_entry(&entries);
		if (!emit_chunk(output, plain_chunk(CHUNK_INDEX, first, entries.at - first), error))
			return false;
	}
	return emit_chunk(output, plain_chunk(CHUNK_END, &offset, sizeof(offset)), error);
}
