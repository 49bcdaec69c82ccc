#include "proto/format/block_bytes.h"
#include "proto/read/scan.h"

#include <stdlib.h>
#include <string.h>

#define DEFAULT_WANT (TRACERD_WANT_INSTRUCTIONS | TRACERD_WANT_ACCESSES | TRACERD_WANT_EVENTS)
#define KNOWN_WANT                                                            \
	(DEFAULT_WANT | TRACERD_WANT_BLOCKS | TRACERD_WANT_VARYING_ACCESSES | \
	 TRACERD_WANT_LAYOUT | TRACERD_WANT_VALUES | WANT_RUNS)

/* Fields that an older caller lacks are 0; those of a newer one must be. */
static bool copy_options(const struct tracerd_options *given, struct tracerd_options *options)
{
	*options = (struct tracerd_options){0};
	if (!given)
		return true;
	if (given->size < sizeof(given->size))
		return false;
	for (size_t i = sizeof(*options); i < given->size; i++)
		if (((const uint8_t *)given)[i])
			return false;
	memcpy(options, given, given->size < sizeof(*options) ? given->size : sizeof(*options));
	return true;
}

static void apply_options(struct tracerd_reader *reader, const struct tracerd_options *given)
{
	struct context *context = &reader->context;
	struct tracerd_options options;

	if (!copy_options(given, &options))
		context_fail(context, TRACERD_ERROR_INVALID_ARGUMENT,
			     "the options' size is not set, or they are for a newer library");
	if (options.want & ~KNOWN_WANT || options.order > TRACERD_ORDER_PER_THREAD)
		context_fail(context, TRACERD_ERROR_INVALID_ARGUMENT,
			     "the options ask for records or an order that this library lacks");
	reader->share = options.share;
	reader->shares = options.shares ? options.shares : 1;
	if (reader->share >= reader->shares)
		context_fail(context, TRACERD_ERROR_INVALID_ARGUMENT,
			     "the options' share must be less than their shares");
	reader->is_merged = options.order == TRACERD_ORDER_MERGED;
	if (options.want & TRACERD_WANT_BLOCKS)
		options.want &= ~TRACERD_WANT_INSTRUCTIONS;
	definitions_init(&reader->definitions, context, options.want ? options.want : DEFAULT_WANT);
}

static void allocate_parts(struct tracerd_reader *reader)
{
	reader->merge =
		(struct merge){.input = &reader->input, .definitions = &reader->definitions};
	reader->batch = context_allocate(&reader->context, sizeof(*reader->batch));
	reader->context.zstd = ZSTD_createDCtx();
	reader->expected_index = XXH64_createState();
	reader->found_index = XXH64_createState();
	if (!reader->context.zstd || !reader->expected_index || !reader->found_index)
		context_fail(&reader->context, TRACERD_ERROR_SYSTEM, "out of memory");
	XXH64_reset(reader->expected_index, 0);
	XXH64_reset(reader->found_index, 0);
}

enum tracerd_status tracerd_reader_open(int fd, const struct tracerd_options *options,
					struct tracerd_reader **reader)
{
	struct tracerd_reader *fresh = calloc(1, sizeof(*fresh));

	*reader = fresh;
	if (!fresh)
		return TRACERD_ERROR_SYSTEM;
	if (setjmp(fresh->context.way_out)) {
		fresh->is_finished = true;
		return fresh->context.status;
	}
	apply_options(fresh, options);
	allocate_parts(fresh);
	input_open(&fresh->input, &fresh->context, fd);
	scan_chunk(fresh);
	return TRACERD_OK;
}

bool reader_change_options(struct tracerd_reader *reader, const struct tracerd_options *options)
{
	if (setjmp(reader->context.way_out)) {
		reader->is_finished = true;
		return false;
	}
	apply_options(reader, options);
	return true;
}

void tracerd_reader_close(struct tracerd_reader *reader)
{
	if (!reader)
		return;
	if (reader->input.spill)
		fclose(reader->input.spill);
	context_clear(&reader->context);
	XXH64_freeState(reader->expected_index);
	XXH64_freeState(reader->found_index);
	free(reader);
}

/* False if it failed. */
static bool attempt(void (*step)(struct tracerd_reader *), struct tracerd_reader *reader)
{
	if (setjmp(reader->context.way_out))
		return false;
	step(reader);
	return true;
}

static void open_chunk(struct tracerd_reader *reader)
{
	merge_open(&reader->merge);
}

static void refuse_chunk(struct tracerd_reader *reader)
{
	const struct cursor *cursor = merge_top(&reader->merge)->cursor;

	context_damaged(&reader->context, cursor->offset,
			cursor->damage ?: "a chunk's records are invalid");
}

static bool fill_batch(struct tracerd_reader *reader)
{
	return (merge_top(&reader->merge)->cursor || attempt(open_chunk, reader)) &&
	       (merge_fill(&reader->merge, reader->batch) || attempt(refuse_chunk, reader));
}

/* Whether a record is waiting that no chunk still to come can precede. */
static bool can_deliver(const struct tracerd_reader *reader)
{
	return reader->merge.heap.count && (reader->is_scanned || !reader->is_merged ||
					    reader->merge.heap.items[0].time < reader->watermark);
}

enum tracerd_status tracerd_reader_next(struct tracerd_reader *reader,
					const struct tracerd_batch **batch)
{
	while (!reader->is_finished) {
		if (can_deliver(reader)) {
			reader->is_finished = !fill_batch(reader);
			if (!reader->is_finished && reader->batch->public.count) {
				*batch = &reader->batch->public;
				return TRACERD_OK;
			}
		} else if (reader->is_scanned) {
			reader->is_finished = true;
		} else {
			reader->is_scanned = !attempt(scan_chunk, reader);
		}
	}
	return reader->context.status;
}

const char *tracerd_reader_error(const struct tracerd_reader *reader)
{
	if (!reader)
		return "out of memory";
	return reader->is_finished ? reader->context.message : "no error";
}

const char *tracerd_reader_header(const struct tracerd_reader *reader)
{
	return reader->header;
}

const char *tracerd_reader_footer(const struct tracerd_reader *reader)
{
	return reader->is_finished && reader->context.status == TRACERD_END ? reader->footer : NULL;
}

const struct tracerd_mapping *tracerd_reader_mapping(const struct tracerd_reader *reader,
						     uint32_t id)
{
	return id && id <= reader->definitions.mappings.count
		       ? reader->definitions.mappings.items[id - 1]
		       : NULL;
}

const void *tracerd_reader_note(const struct tracerd_reader *reader, uint32_t type, uint64_t id,
				size_t *size)
{
	const struct note key = {.type = type, .id = id};
	const struct note *note = table_find(&reader->definitions.notes, &key);

	if (size)
		*size = note ? note->size : 0;
	return note ? note->bytes : NULL;
}

uint64_t tracerd_reader_position(const struct tracerd_reader *reader)
{
	return reader->context.position - reader->merge.waiting_bytes;
}

void reader_block(const struct tracerd_block *block, struct block *out)
{
	struct span span = ((const struct kept_block *)block)->bytes;

	take_block(&span, out);
}

const struct note *reader_note_at(const struct tracerd_reader *reader, size_t index)
{
	const struct definitions *definitions = &reader->definitions;

	return index < definitions->notes_in_order.count ? definitions->notes_in_order.items[index]
							 : NULL;
}

const struct chunk_summary *reader_index(struct tracerd_reader *reader, size_t *count)
{
	if (reader->context.status != TRACERD_OK)
		return NULL;
	bool is_sound = attempt(scan_index, reader);

	/* What is wrong with the index is reported when the scan gets there. */
	reader->context.status = TRACERD_OK;
	*count = reader->index.count;
	return is_sound ? reader->index.items : NULL;
}

void reader_set_filter(struct tracerd_reader *reader, chunk_filter *filter, void *context)
{
	reader->filter = filter;
	reader->filter_context = context;
}

void reader_set_guard(struct tracerd_reader *reader, change_guard *guard, void *context)
{
	reader->definitions.guard = guard;
	reader->definitions.guard_context = context;
}

const uint64_t *batch_values(const struct tracerd_batch *batch, size_t *count)
{
	const struct batch *whole = (const struct batch *)batch;

	*count = whole->values ? whole->values_end - whole->values + 1 : 0;
	return whole->values;
}
