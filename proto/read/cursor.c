#include "proto/read/cursor.h"

#include "proto/reader.h"

#include <string.h>

#define WANT_ADDRESSES (TRACERD_WANT_ACCESSES | TRACERD_WANT_VARYING_ACCESSES | WANT_RUNS)
#define WANT_PATHS (TRACERD_WANT_INSTRUCTIONS | TRACERD_WANT_BLOCKS | WANT_ADDRESSES)
#define MAX_STATE_SIZE 256
#define NO_MARK UINT64_MAX
/* Engines stamp the time far more often, so hardly a sound chunk has more runs after its marks. */
#define USUAL_TAIL_RUNS (1 << 16)
#define WRONG_COUNT "a chunk's runs do not have the number of instructions that it states"

struct state {
	uint64_t runs, window;
	unsigned table_bits;
	uint32_t cpu;
};

static bool read_state(struct context *context, const struct stored_section *section,
		       struct state *state)
{
	uint8_t bytes[MAX_STATE_SIZE];

	if (section->size > sizeof(bytes) || !section_unpack(context->zstd, section, bytes))
		return false;

	struct span span = span_of(bytes, section->size);

	state->runs = take_at_most(&span, CHUNK_MAX_RUNS);
	state->table_bits = take_at_most(&span, TABLE_MAX_BITS);
	state->cpu = take_at_most(&span, UINT32_MAX) - 1;
	state->window = take_varint(&span);
	return !span.bad && state->table_bits >= TABLE_MIN_BITS;
}

static void next_mark(struct cursor *cursor)
{
	if (span_left(&cursor->marks)) {
		cursor->runs_before_mark = take_at_most(&cursor->marks, cursor->runs_after_mark);
		cursor->mark = take_at_most(&cursor->marks, UINT16_MAX);
	} else {
		cursor->runs_before_mark = cursor->runs_after_mark;
		cursor->mark = NO_MARK;
	}
	cursor->runs_after_mark -= cursor->runs_before_mark;
	if (!cursor->with_runs)
		cursor->runs_before_mark = 0;
}

static void unpack_sections(struct cursor *cursor, const struct stored_section *sections,
			    size_t end, uint8_t *out)
{
	struct span *const spans[SECTION_COUNT] = {
		[SECTION_MARKS] = &cursor->marks,
		[SECTION_TIMES] = &cursor->times,
		[SECTION_PATH_MISSES] = &cursor->decoder.path_misses,
		[SECTION_PATH_LITERALS] = &cursor->decoder.path_literals,
		[SECTION_VALUE_MISSES] = &cursor->decoder.value.misses,
		[SECTION_VALUE_LITERALS] = &cursor->decoder.value.literals,
	};

	for (size_t i = SECTION_MARKS; i < end; i++) {
		if (!section_unpack(cursor->definitions->context->zstd, &sections[i], out))
			context_damaged(cursor->definitions->context, cursor->offset,
					"a chunk cannot be decompressed");
		*spans[i] = span_of(out, sections[i].size);
		out += sections[i].size;
	}
	memset(out, 0, LITERAL_PADDING);
}

struct cursor *cursor_open(const struct definitions *definitions, const struct chunk *chunk,
			   bool layout_only)
{
	struct context *context = definitions->context;
	struct stored_section sections[CHUNK_MAX_SECTIONS];
	struct state state;

	if (!chunk_split(chunk->payload, chunk->header.size, sections) ||
	    !read_state(context, &sections[SECTION_STATE], &state))
		context_damaged(context, chunk->offset, "a chunk's sections are invalid");

	if (state.runs > chunk->header.instructions)
		context_damaged(context, chunk->offset, WRONG_COUNT);

	bool with_runs = !layout_only && definitions->want & WANT_PATHS;
	bool with_values = with_runs && definitions->want & WANT_ADDRESSES;
	size_t end = with_values ? SECTION_COUNT
		     : with_runs ? SECTION_VALUE_MISSES
				 : SECTION_PATH_MISSES;
	size_t tables = with_runs ? decoder_memory(state.runs, state.table_bits, with_values) : 0;
	size_t size = sizeof(struct cursor) + tables + LITERAL_PADDING;

	for (size_t i = SECTION_MARKS; i < end; i++)
		size += sections[i].size;

	struct cursor *cursor = context_allocate(context, size);

	*cursor = (struct cursor){
		.definitions = definitions,
		.header = chunk->header,
		.offset = chunk->offset,
		.layout_only = layout_only,
		.with_runs = with_runs,
		.time = chunk->header.first_time,
		.window = state.window,
		.cpu = state.cpu,
		.runs_after_mark = state.runs,
		.decoder = {.table_bits = state.table_bits, .runs_left = state.runs},
	};
	unpack_sections(cursor, sections, end, (uint8_t *)cursor->memory + tables);
	if (with_runs)
		decoder_start(&cursor->decoder, cursor->memory, with_values);
	next_mark(cursor);
	return cursor;
}

static inline void expand_step(const struct step *step, const uint64_t *values,
			       struct tracerd_record *out)
{
	*out = (struct tracerd_record){
		.kind = step->kind,
		.address = step->offset + (values[step->base] & (uint64_t)(int64_t)step->base_mask),
		.size = step->size,
		.instruction = step->instruction,
	};
}

static bool refuse(struct cursor *cursor, const char *damage)
{
	cursor->damage = damage;
	return false;
}

/* The chunk's next later time, by which the runs in hand are over. */
static uint64_t next_time(const struct cursor *cursor)
{
	for (struct span times = cursor->times; span_left(&times);) {
		uint64_t step = take_at_most(&times, cursor->header.last_time - cursor->time);

		if (step || times.bad)
			return cursor->time + step;
	}
	return TIME_NOT_KNOWN;
}

/* Puts the values in between the operand's accesses, which begin at `out`. */
static struct tracerd_record *add_data(const struct block_operand *operand, const uint64_t *values,
				       struct tracerd_record *out, size_t count)
{
	struct tracerd_record accesses[INSTRUCTION_MAX_ACCESSES];

	memcpy(accesses, out, count * sizeof(*out));
	for (const struct tracerd_record *access = accesses; access < accesses + count; access++) {
		const uint8_t *data = (const uint8_t *)(values + operand->data - 1) +
				      operand_data_offset(operand, values, access);
		size_t size = operand->shape == SHAPE_STRING ? operand->size : access->size;

		*out++ = *access;
		for (size_t done = 0; done < size; done += sizeof(uint64_t), out++) {
			*out = (struct tracerd_record){
				.kind = TRACERD_VALUE,
				.size = size - done < sizeof(uint64_t) ? size - done
								       : sizeof(uint64_t),
				.instruction = access->instruction,
			};
			memcpy(&out->value, data + done, out->size);
		}
	}
	return out;
}

static struct tracerd_record *expand_special_run(struct cursor *cursor, const struct path *path,
						 const uint64_t *values, struct tracerd_record *out)
{
	for (const struct step *step = path->steps; step < path->steps + path->step_count; step++) {
		if (step->kind != STEP_SPECIAL) {
			expand_step(step, values, out++);
			continue;
		}

		size_t count = block_operand_expand(&step->special->operand, values, out);

		if (count && __builtin_expect(out->size > EXTENT_UNQUESTIONED, false) &&
		    !extents_allow(&cursor->definitions->extents, out, next_time(cursor)))
			refuse(cursor,
			       "an access is longer than the program's memory and time allow");
		if (!step->special->is_wanted)
			continue;
		for (size_t i = 0; i < count; i++)
			out[i].instruction = step->special->instruction;
		out = step->special->operand.data
			      ? add_data(&step->special->operand, values, out, count)
			      : out + count;
	}
	return out;
}

/* Takes ready runs up to the next mark, until the batch is full. */
static void expand_runs(struct cursor *cursor, struct batch *batch)
{
	struct decoder *decoder = &cursor->decoder;
	const struct path *known = cursor->definitions->paths.items;
	const uint32_t want = cursor->definitions->want;
	const size_t value_mask = decoder->value.rows ? SIZE_MAX : 0;
	const uint64_t *values = decoder->values + decoder->next_value;
	const uint32_t *first = decoder->paths + decoder->next, *run = first;
	const uint32_t *end = decoder->paths + decoder->ready;
	struct tracerd_record *out = batch->records + batch->public.count;

	if (!batch->values)
		batch->values = values;
	if (cursor->runs_before_mark < (size_t)(end - first))
		end = first + cursor->runs_before_mark;
	for (; run < end && out < batch->records + BATCH_RECORDS; run++) {
		const struct path path = known[*run - 1];

		if (want & TRACERD_WANT_BLOCKS)
			*out++ = (struct tracerd_record){
				.kind = TRACERD_BLOCK,
				.element_size = want & WANT_RUNS ? *run : 0,
				.address = want & WANT_RUNS ? (uintptr_t)values : path.pc,
				.size = path.length,
				.block = path.block,
			};
		if (__builtin_expect(path.has_special, false))
			out = expand_special_run(cursor, &known[*run - 1], values, out);
		else
			for (size_t i = 0; i < path.step_count; i++)
				expand_step(&path.steps[i], values, out++);
		values += path.values & value_mask;
	}
	cursor->runs_before_mark -= run - first;
	decoder->next += run - first;
	decoder->next_value = values - decoder->values;
	batch->values_end = values;
	batch->public.count = out - batch->records;
}

static void take_time(struct cursor *cursor)
{
	cursor->time += take_at_most(&cursor->times, cursor->header.last_time - cursor->time);
	if (cursor->mark == MARK_TIME_AND_CPU)
		cursor->cpu = take_at_most(&cursor->marks, UINT32_MAX) - 1;
}

static void read_event(struct span *marks, struct tracerd_event *event)
{
	/* A copy stays in registers. */
	struct span span = *marks;
	uint64_t shape = take_varint(&span);

	/* Zeroing the whole event at once would take a slow rep stos. */
#pragma GCC unroll 16
	for (size_t i = 0; i < TRACERD_EVENT_FIELDS; i++)
		event->fields[i] = 0;
	event->data = "";
	event->data_size = 0;
	for (uint64_t i = 0; i < shape >> 1 && !span.bad; i++) {
		uint64_t field = unzigzag(take_wide_varint(&span));

		if (i < TRACERD_EVENT_FIELDS)
			event->fields[i] = field;
	}
	marks->at = span.at;
	marks->bad = span.bad;
	if (shape & 1)
		event->data = take_data(marks, &event->data_size);
}

static bool take_event(struct cursor *cursor, struct batch *batch)
{
	struct tracerd_event *event = &batch->events[batch->public.events];
	uint32_t want = cursor->definitions->want;

	read_event(&cursor->marks, event);
	if (cursor->marks.bad || cursor->mark < MARK_FIRST_EVENT)
		return false;
	if (cursor->mark == TRACERD_MAP &&
	    event->fields[0] - 1 >= cursor->definitions->mappings.count)
		return false;
	if (cursor->mark == TRACERD_PLACEMENT && event->fields[2] != TRACERD_NODE_NOT_ASKED &&
	    event->fields[1] > PLACEMENT_MAX_LENGTH)
		return refuse(cursor, "a placement is longer than 1 GiB");
	if (cursor->mark == TRACERD_LOSS)
		cursor->lost += event->fields[1];
	if (cursor->mark == TRACERD_WINDOW_START)
		batch->public.window = cursor->window = event->fields[0];

	if ((want & TRACERD_WANT_EVENTS && !cursor->layout_only) ||
	    (want & TRACERD_WANT_LAYOUT && is_layout_event(cursor->mark))) {
		batch->records[batch->public.count++] = (struct tracerd_record){
			.kind = cursor->mark,
			.flags = cursor->layout_only ? TRACERD_RECORD_OTHER_SHARE : 0,
			.event = event,
		};
		batch->public.events++;
	}
	return true;
}

static bool agrees_with_header(const struct cursor *cursor)
{
	const struct chunk_header *header = &cursor->header;

	if (cursor->time != header->last_time || cursor->window != header->last_window ||
	    span_left(&cursor->times))
		return false;
	return !cursor->with_runs || (decoder_is_spent(&cursor->decoder) &&
				      cursor->decoder.instructions == header->instructions &&
				      cursor->decoder.lost + cursor->lost == header->lost);
}

/*
 * Runs are predicted for as long as the chunk claims to have some. A wrong claim is best found
 * before millions of them are delivered.
 */
static bool advance(struct cursor *cursor, struct batch *batch)
{
	struct decoder *decoder = &cursor->decoder;
	uint64_t stated = cursor->header.instructions;

	if (cursor->mark == NO_MARK && decoder->runs_left > USUAL_TAIL_RUNS &&
	    !cursor->is_tail_checked) {
		cursor->is_tail_checked = true;
		if (!decoder_will_reach(decoder, cursor->definitions, stated, batch->scratch))
			return refuse(cursor, WRONG_COUNT);
	}
	return decoder_advance(decoder, cursor->definitions) &&
	       (decoder->instructions <= stated || refuse(cursor, WRONG_COUNT));
}

static bool fill(struct cursor *cursor, struct batch *batch)
{
	struct decoder *decoder = &cursor->decoder;

	while (batch->public.count < BATCH_RECORDS && batch->public.events < BATCH_EVENTS) {
		if (cursor->runs_before_mark) {
			bool is_drained = decoder->next == decoder->ready;

			/* The batch points at values that the next group would replace. */
			if (is_drained && batch->values && cursor->definitions->want & WANT_RUNS)
				break;
			if (is_drained && !advance(cursor, batch))
				return false;
			expand_runs(cursor, batch);
			if (cursor->damage)
				return false;
		} else if (cursor->mark == NO_MARK) {
			cursor->is_done = true;
			return agrees_with_header(cursor);
		} else if (cursor->mark <= MARK_TIME_AND_CPU) {
			take_time(cursor);
			next_mark(cursor);
			break;
		} else if (cursor->mark == TRACERD_WINDOW_START && batch->public.count) {
			break;
		} else if (take_event(cursor, batch)) {
			next_mark(cursor);
		} else {
			return false;
		}
	}
	return true;
}

bool cursor_fill(struct cursor *cursor, struct batch *batch)
{
	const struct thread_identity *thread =
		&cursor->definitions->threads.items[cursor->header.thread];

	batch->values = NULL;
	batch->public = (struct tracerd_batch){
		.records = batch->records,
		.pid = thread->pid,
		.tid = thread->tid,
		.thread = cursor->header.thread,
		.space = thread->space,
		.cpu = cursor->cpu,
		.window = cursor->window,
		.time = cursor->time,
	};
	return fill(cursor, batch) && !cursor->marks.bad && !cursor->times.bad;
}
